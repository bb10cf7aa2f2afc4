import type { CheckedCall } from "../../engine/agent.ts";
import type { FeatureContext } from "../../session/feature.ts";
import type { Turn } from "../../strand/turn.ts";
import { recorded } from "../undo/feature.ts";

/** Runs hooks so that what they change can be undone. Nothing waits for those that are `detached`. */
export function undoable<Result>(
  session: FeatureContext,
  { event, turn, call }: { event: string; turn?: Turn; call?: CheckedCall },
  { detached, ...hook }: { command: string; cwd?: string; detached?: boolean },
  run: () => Promise<Result>,
): Promise<Result> {
  // A session is also resumed in order to undo its last turn, which a turn of the hook's would hide.
  const opens = (event === "session_start" || event === "SessionStart") && !session.strand.saved;
  const background = detached || !(turn || opens);
  return recorded(session, turn, { ...hook, paths: call?.effects.writes, background }, run);
}
