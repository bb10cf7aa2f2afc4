import type { SandboxMode } from "../config/sections/policy.ts";
import type { CheckedCall } from "../engine/agent.ts";
import type { Turn } from "../engine/turn.ts";
import { childEnvironment } from "../policy/environment.ts";
import { Gate, type Decision } from "../policy/gate.ts";
import { Grants } from "../policy/grants.ts";
import type { Permit } from "../policy/permit.ts";
import { firstMask } from "../policy/redact.ts";
import { flagOf, grantsOf, reasonOf } from "../policy/ruling.ts";
import { AgentError } from "../protocol/failure.ts";
import type { Session } from "./session.ts";

const gates = new WeakMap<Session, Gate>();
const grants = new WeakMap<Session, Grants>();

/** A child shares its root's. */
export function grantsIn({ root }: Session): Grants {
  return grants.getOrInsertComputed(root, () => new Grants(root.settings));
}

export function gateOf(session: Session): Gate {
  return gates.getOrInsertComputed(session, () => new Gate(session.settings, grantsIn(session)));
}

export function closeGate(session: Session): void {
  gates.get(session)?.close();
}

function launcher(session: Session, sandbox: SandboxMode, readOnly: boolean): Permit["launch"] {
  return (argv) => {
    // Otherwise `git status` rewrites the index.
    const env = { ...childEnvironment(session.settings), ...(readOnly && { GIT_OPTIONAL_LOCKS: "0" }) };
    if (sandbox === "off") return { argv, env };
    const gate = gateOf(session);
    return gate.sandbox.wrap(sandbox, argv, env, [session.workspace.outputs.directory]);
  };
}

/** For a command of the user's own, such as `--verify`: it needs no approval, but runs as the model's commands do. */
export function trustedLaunch(session: Session): Permit["launch"] {
  return launcher(session, gateOf(session).sandboxMode(session.mode), false);
}

async function approve(session: Session, turn: Turn, call: CheckedCall, { decisive }: Decision): Promise<void> {
  const { tool, args, effects } = call;
  const reason = reasonOf(decisive);
  // A preview that fails may quote the file, which only the user may see until the call is approved.
  const open = decisive.every(({ cause }) => cause === "mode");
  const preview = await tool.preview?.(args, session.workspace).catch((error: unknown) => {
    if (open) throw error;
    return undefined;
  });
  if (open && session.mode === "auto" && session.settings.config.auto.classifier) {
    if (await (await import("./policy/classifier.ts")).classify(session, turn, call, reason)) return;
  }

  const wanted = grantsOf(decisive, tool.name, effects.command);
  const grantable = decisive.every(({ cause }) => cause === "mode" || cause === "risk");
  const rules = grantable && session.redactor.json(wanted) === wanted ? wanted : [];
  const request = {
    type: "approval",
    call: call.id,
    tool: tool.name,
    arguments: args,
    reason,
    rules,
    preview,
  } as const;
  const answer = await session.ask(request, turn.signal);
  if (!answer) {
    turn.denied.push({ tool: tool.name, arguments: args, reason, flag: flagOf(decisive, wanted) });
    throw new AgentError("approval_needed", `Denied: this needs an approval, and nobody is here to give it. ${reason}`);
  }
  if (answer.decision === "deny") {
    throw new AgentError(
      "approval_needed",
      `The user denied this call.${answer.note ? ` They said: ${answer.note}` : ""}`,
    );
  }
  if (answer.note) session.note(`The user approved the ${tool.name} call, and said: ${answer.note}`);
  if (answer.decision !== "once" && rules.length > 0) await grantsIn(session).add(rules, answer.decision);
}

/** Puts a call to the gate, and to the user if the gate asks. It throws the reason if the call may not run. */
export async function authorize(session: Session, turn: Turn, call: CheckedCall): Promise<Permit> {
  const { tool, args, effects } = call;
  const gate = gateOf(session);
  const decision = await gate.judge({ tool: tool.name, args, effects }, session.mode);
  const { verdict, decisive, readOnly, sandbox } = decision;
  if (verdict === "deny") throw new AgentError("approval_needed", `Refused. ${reasonOf(decisive)}`);

  // The file tools put masks back themselves. Nothing else can.
  const mask = !readOnly && (effects.command !== undefined || effects.external) && firstMask(JSON.stringify(args));
  if (mask) {
    const advice = "Change that file with the edit tool, or refer to the secret by a variable.";
    throw new AgentError(
      "usage",
      `Refused: ${mask} is a mask that hides a secret, and must not be written anywhere. ${advice}`,
    );
  }
  if (verdict === "ask") await approve(session, turn, call, decision);

  const approved = verdict === "ask" ? (effects.reads ?? []) : [];
  return {
    readOnly,
    sandboxed: effects.command !== undefined && sandbox !== "off",
    launch: launcher(session, sandbox, readOnly),
    readable: (path) => approved.includes(path) || gate.readable(path, session.mode, tool.name),
  };
}
