import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";
import type { Recorder } from "../undo/recorder.ts";

/** The root's, once any agent under it has had something to record. */
const recorders = new WeakMap<Session, Recorder>();

async function recorderOf({ root }: Session): Promise<Recorder> {
  const { Recorder } = await import("../undo/recorder.ts");
  return recorders.getOrInsertComputed(root, () => new Recorder(root));
}

export function undo(session: Session): Feature {
  const { root } = session;
  const commands = () => import("../undo/commands.ts");
  const goBack = () => import("../undo/go-back.ts");
  let running: { id: string; end(): Promise<void> } | undefined;
  // A call that throws has no `afterTool`, so whatever comes next ends it.
  const endCall = (): Promise<void> | undefined => {
    const call = running;
    running = undefined;
    return call?.end();
  };
  // A child that works in a copy changes nothing here.
  if (session.settings.cwd !== root.settings.cwd) return {};
  return {
    // A turn does not begin in the middle of a rewind.
    prepare: () => (session.parent ? undefined : recorders.get(root)?.alone(async () => {})),
    beforeStep: endCall,
    async beforeTool(turn, call, permit) {
      if (permit.readOnly) return;
      await endCall();
      const recorder = recorders.get(root) ?? (await recorderOf(root));
      running = { id: call.id, end: await recorder.before(turn, call) };
    },
    afterTool: (_turn, { id }) => (running?.id === id ? endCall() : undefined),
    beforeStop: () =>
      recorders
        .get(root)
        ?.settle(false)
        .then(() => undefined),
    async afterTurn() {
      await endCall();
      await recorders.get(root)?.settle(session === root || !root.turns.current);
    },
    handlers: {
      undo: async (command) => (await goBack()).undo(await recorderOf(root), command),
      rewind: async (command) => (await goBack()).rewind(await recorderOf(root), command),
      checkpoint: async ({ name }) => (await commands()).checkpoint(session, name),
      fork: async (command) => (await commands()).fork(session, command),
      tree: async () => (await commands()).tree(session),
      diff: async () => (await commands()).diff(await recorderOf(root)),
    },
  };
}
