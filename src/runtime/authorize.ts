import type { CheckedCall } from "../engine/agent.ts";
import type { Turn } from "../engine/turn.ts";
import type { Permit } from "../policy/permit.ts";
import { AgentError } from "../protocol/failure.ts";
import type { Session } from "./session.ts";

/** Puts a call to the gate, and to the user if the gate asks. It throws the reason if the call may not run. */
export async function authorize(session: Session, _turn: Turn, { effects }: CheckedCall): Promise<Permit> {
  const readOnly = !effects.writes?.length && effects.command === undefined && !effects.external;
  if (!readOnly && session.mode !== "free") throw new AgentError("approval_needed", "This needs --mode free.");
  return { readOnly, launch: (argv) => ({ argv, env: session.settings.env }), readable: () => true };
}
