import type { CheckedCall } from "../../engine/agent.ts";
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
  const endings = new Map<CheckedCall, () => Promise<void>>();
  // A child that has only read need not wait for a scan of the tree.
  let settles = !session.parent;
  // A child that works in a copy changes nothing here.
  if (session.settings.cwd !== root.settings.cwd) return {};
  return {
    // A turn does not begin in the middle of a rewind.
    prepare: () => (session.parent ? undefined : recorders.get(root)?.alone(async () => {})),
    async beforeTool(turn, call, permit) {
      if (permit.readOnly) return;
      settles = true;
      const recorder = recorders.get(root) ?? (await recorderOf(root));
      endings.set(call, await recorder.before(turn, call));
    },
    async endTool(call) {
      await endings.get(call)?.();
      endings.delete(call);
    },
    // A check that runs now needs to know which files have changed.
    async beforeStop() {
      if (settles) await recorders.get(root)?.settle(false);
      return undefined;
    },
    async afterTurn() {
      const ending = session === root || !root.turns.current;
      if (settles || ending) await recorders.get(root)?.settle(ending);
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
