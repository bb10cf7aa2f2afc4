import type { CheckedCall } from "../../engine/agent.ts";
import { messageOf } from "../../protocol/failure.ts";
import type { ToolResult, UserMessage } from "../../protocol/messages.ts";
import { GATE } from "../../session/authorize.ts";
import type { Feature, FeatureContext, Service } from "../../session/feature.ts";
import type { Turn } from "../../strand/turn.ts";
import { isInside } from "../../system/paths.ts";
import { realTarget } from "../../workspace/resolve.ts";
import type { Recorder } from "./recorder.ts";
import type { Changed } from "./records.ts";

const RECORDER: Service<Promise<Recorder>> = {
  scope: "root",
  open: async (root) => new (await import("./recorder.ts")).Recorder(root),
  close: async (recorder) => (await recorder).close(),
};

/** A child that works in a copy changes nothing here. */
const inProject = ({ settings, root }: FeatureContext): boolean => settings.cwd === root.settings.cwd;

const judged = (session: FeatureContext, effects: { command: string; cwd?: string }) =>
  session.service(GATE).judge({ tool: "bash", args: {}, effects }, "free");

/** Runs a command that the user typed, and adds its changes to the result. Failing to find them does not stop it. */
export async function withChangesShown(
  session: FeatureContext,
  command: string,
  signal: AbortSignal,
  run: () => Promise<ToolResult>,
): Promise<ToolResult> {
  if (!inProject(session) || (await judged(session, { command })).readOnly) return run();
  const warn = (error: unknown): undefined => {
    if (!signal.aborted) session.notice(`What the command changes cannot be shown: ${messageOf(error)}`);
  };
  const { watchChanges } = await import("./own-changes.ts");
  const addChanges = await watchChanges(await session.service(RECORDER), signal).catch(warn);
  signal.throwIfAborted();
  const result = await run();
  await addChanges?.(result).catch(warn);
  return result;
}

type OwnCommand = { command: string; cwd?: string; paths?: readonly string[]; background?: boolean };

/**
 * Runs a command of the user's own, such as the check or a hook, so that what it changes is part of the turn. `paths`
 * are the files that it is run for. Without a turn, it is one of its own, unless it runs in the `background`.
 */
export async function recorded<Result>(
  session: FeatureContext,
  turn: Turn | undefined,
  { command, cwd, paths = [], background }: OwnCommand,
  run: () => Promise<Result>,
): Promise<Result> {
  if (!inProject(session)) return run();
  const { actions, readOnly } = await judged(session, { command, cwd });
  if (readOnly) return run();
  const [recorder, { intentionOf }] = [await session.service(RECORDER), await import("./recorder.ts")];
  const writes = paths.map((path) => ({ kind: "write", path }) as const);
  const intention = intentionOf(session, { command }, [...actions, ...writes]);
  if (background) {
    // Outside the project, such a command mostly adds to a log, which would be copied for each line.
    const targets = intention.targets.filter(({ path }) => isInside(realTarget(session.settings.root), path));
    if (intention.exact && targets.length === 0) return run();
    Object.assign(intention, { targets, background });
  }
  if (!turn || background) return recorder.keeps ? recorder.outsideTurn(intention, run) : run();
  const end = await recorder.before(turn, intention);
  return run().finally(end);
}

/** For the result of a turn that was killed. A journal that cannot be read must not keep the session from opening. */
export async function filesOfKilledTurn(session: FeatureContext): Promise<string[]> {
  const [recorder, { unendedFiles }] = [await session.service(RECORDER), await import("./catch-up.ts")];
  return unendedFiles(recorder).catch(() => []);
}

/** Whether any change that the session made from `time` on has been undone. */
export async function undoneSince(session: FeatureContext, time: number): Promise<boolean> {
  return (await import("./catch-up.ts")).undoneSince(session, time);
}

export function undo(session: FeatureContext): Feature {
  const { root, strand } = session;
  const recorder = () => session.service(RECORDER);
  const ifRecording = () => session.serviceIfOpen(RECORDER);
  const commands = () => import("./commands.ts");
  const endings = new Map<CheckedCall, (result?: ToolResult) => Promise<void>>();
  let unended: { message: UserMessage; records: Changed[] } | undefined;
  if (!inProject(session)) return {};

  /** A server carries a killed turn on with a note in place of a prompt. What that changed is part of the result. */
  async function creditUnended(turn: Turn): Promise<void> {
    const records = unended?.message.source === "system" ? unended.records : [];
    unended = undefined;
    for (const record of records) (await recorder()).credit([turn], record, !!record.scanned);
  }

  return {
    // It also keeps a turn from beginning in the middle of a rewind.
    async prepare(_turn, _command, message) {
      const hasChanged = strand.state.journal ?? strand.state.changed ?? ifRecording();
      if (session.parent || message.source === "steer" || !hasChanged) return;
      const [own, { catchUp }] = [await recorder(), await import("./catch-up.ts")];
      // A journal that cannot be read stops the first change, and need not stop a question.
      unended = {
        message,
        records: await own.exclusively(async () => (strand.saved ? catchUp(own) : [])).catch(() => []),
      };
    },
    beforeStep: (turn) => unended && creditUnended(turn),
    async beforeTool(turn, call, permit) {
      if (permit.readOnly) return;
      const [own, { intentionOf }] = [await recorder(), await import("./recorder.ts")];
      endings.set(call, await own.before(turn, intentionOf(session, call.effects, permit.actions)));
    },
    async endTool(call, result) {
      await endings.get(call)?.(result);
      endings.delete(call);
    },
    // A check that runs now needs to know which files jobs have changed.
    async beforeStop() {
      await (await ifRecording())?.settle(false);
      return undefined;
    },
    async afterTurn() {
      await (await ifRecording())?.settle(session === root || !root.turns.current);
    },
    handlers: {
      undo: async (command) => (await commands()).undo(await recorder(), command),
      rewind: async (command) => (await commands()).rewind(await recorder(), command),
      checkpoint: async ({ name }) => (await commands()).checkpoint(await recorder(), name),
      fork: async (command) => (await commands()).fork(session, command),
      tree: async () => (await commands()).tree(session),
      diff: async () => (await commands()).diff(await recorder()),
    },
  };
}
