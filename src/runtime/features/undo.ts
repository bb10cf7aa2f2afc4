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
  let afterCall: (() => Promise<void>) | undefined;
  // A call that throws has no `afterTool`, so whatever comes next ends it.
  const endCall = (): Promise<void> | undefined => {
    const end = afterCall;
    afterCall = undefined;
    return end?.();
  };
  // A child that works in a copy changes nothing here.
  if (session.settings.cwd !== root.settings.cwd) return {};
  return {
    // A turn does not begin in the middle of a rewind.
    prepare: () => (session.parent ? undefined : recorders.get(root)?.alone(async () => {})),
    beforeStep: endCall,
    async beforeTool(turn, call, permit) {
      await endCall();
      if (!permit.readOnly) afterCall = await (recorders.get(root) ?? (await recorderOf(root))).before(turn, call);
    },
    afterTool: endCall,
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
