/** The commands of a session that concern its past: its turns, its checkpoints and its changes to files. */
import type { CommandOf } from "../../protocol/commands.ts";
import { AgentError } from "../../protocol/failure.ts";
import type { LineageReplies, RestoreReport } from "../../protocol/lineage.ts";
import type { FeatureContext } from "../../session/feature.ts";
import { CHECKPOINT, entryAt, forkStrand, promptOf, turnTree, type Point } from "../../strand/lineage.ts";
import { readWhole, type WholeStrand } from "../../strand/tree.ts";
import { realTarget } from "../../workspace/resolve.ts";
import { catchUp } from "./catch-up.ts";
import { requireEnded, undoInTree, withRecords } from "./go-back.ts";
import { History, WHOLE_TREE } from "./history.ts";
import { diffs } from "./hunks.ts";
import { Journal } from "./journal.ts";
import { migrate } from "./migrate.ts";
import { planRewind } from "./plans.ts";
import type { Recorder } from "./recorder.ts";
import { shownFrom } from "./report.ts";
import { scopeOf, seenAt } from "./scope.ts";
import { Store } from "./store.ts";
import { Transaction } from "./transaction.ts";

const CHECKPOINT_NAME = /^(?!\d+$)[^\x00-\x1f\x7f]{1,100}$/;

function requireSaved({ strand }: FeatureContext): void {
  if (!strand.saved) throw new AgentError("usage", "The conversation has not begun.");
}

function requireIdle({ turns }: FeatureContext): void {
  if (turns.current) throw new AgentError("busy", "A turn is running. Interrupt it first.", { retryable: true });
}

function requireSnapshots({ keeps }: Recorder): void {
  if (keeps) return;
  throw new AgentError("unsupported", "Files cannot be restored with --no-save, or with undo.enabled = false.");
}

/** The whole strand, as stored. */
async function wholeStrand({ strand }: FeatureContext): Promise<WholeStrand> {
  if (!strand.saved) return { header: strand.header, entries: [], branch: [] };
  await strand.sync();
  return readWhole(strand.store, strand.id);
}

export async function checkpoint(recorder: Recorder, typed: string): Promise<LineageReplies["checkpoint"]> {
  const { session } = recorder;
  const name = session.redactor.text(typed.trim());
  if (!CHECKPOINT_NAME.test(name)) {
    throw new AgentError("usage", "A checkpoint's name is one line of 1 to 100 characters, and not a number.");
  }
  requireIdle(session);
  requireSaved(session);
  await recorder.exclusively(() => catchUp(recorder));
  const { id } = await session.strand.append({ kind: "record", name: CHECKPOINT, data: name });
  await session.strand.sync();
  return { entry: id };
}

export async function fork(session: FeatureContext, point: Point): Promise<LineageReplies["fork"]> {
  if (!session.save) throw new AgentError("unsupported", "A session that is not saved cannot be forked.");
  requireSaved(session);
  return { id: await forkStrand(session.strand.store, await wholeStrand(session), point, session.settings.cwd) };
}

export async function tree(session: FeatureContext): Promise<LineageReplies["tree"]> {
  return { nodes: turnTree(await wholeStrand(session)) };
}

async function openJournal(session: FeatureContext): Promise<{ journal: Journal; whole: WholeStrand }> {
  const [journal, whole] = [Journal.of(session.settings), await wholeStrand(session)];
  // The store of a session that is not saved holds only itself, and must not pass for all the tree's.
  await migrate(journal, session.settings, session.save ? session.strand.store : undefined, whole);
  return { journal, whole };
}

export async function diff(recorder: Recorder): Promise<LineageReplies["diff"]> {
  const { settings, strand, redactor } = recorder.session;
  await recorder.settle(false);
  const { journal, whole } = await openJournal(recorder.session);
  const records = journal.exists ? await withRecords(journal, settings, (all) => all) : [];
  const [history, cwd] = [new History(records, scopeOf(strand.id, whole.entries)), realTarget(settings.cwd)];
  const show = (path: string): string => shownFrom(journal.root, cwd, path);
  return { files: diffs(history, new Store(settings), show, (text) => redactor.text(text)) };
}

async function moveConversation(recorder: Recorder, journal: Journal, tip: number): Promise<void> {
  const { session } = recorder;
  await session.strand.rewind(tip);
  await session.rememberChoices();
  session.workspace.ledger.restore(session.strand.messages);
  if (recorder.keeps) await recorder.mark(journal);
}

export async function undo(recorder: Recorder, command: CommandOf<"undo">): Promise<RestoreReport> {
  const { session } = recorder;
  const { settings, strand } = session;
  requireSnapshots(recorder);
  if (command.background) await recorder.lookAround();
  return recorder.exclusively(async () => {
    requireIdle(session);
    const { journal, whole } = await openJournal(session);
    const tipOf = ({ redoable }: History): number | undefined => {
      if (!command.redo || redoable?.left === undefined || redoable.session !== strand.id) return undefined;
      const movedOn = whole.entries.some((entry) => entry.id > redoable.left! && promptOf(entry) !== undefined);
      return movedOn ? undefined : redoable.left;
    };
    const scope = command.anySession ? WHOLE_TREE : scopeOf(strand.id, whole.entries);
    const { tip, ...report } = await undoInTree(journal, settings, scope, command, tipOf);
    if (!report.applied) return report;
    if (tip !== undefined) await moveConversation(recorder, journal, tip);
    else if (strand.saved) await catchUp(recorder, whole.entries);
    await strand.sync();
    return report;
  });
}

export function rewind(recorder: Recorder, command: CommandOf<"rewind">): Promise<LineageReplies["rewind"]> {
  const { session } = recorder;
  const { settings, strand } = session;
  const { scope: what = recorder.keeps ? "both" : "conversation" } = command;
  if (what !== "conversation") requireSnapshots(recorder);
  return recorder.exclusively(async () => {
    requireIdle(session);
    const { journal, whole } = await openJournal(session);
    const entry = entryAt(whole, command) ?? entryAt(whole, { turns: 1 })!;
    const [tip, left] = what === "files" ? [] : [entry, strand.tip];
    const [scope, transaction] = [scopeOf(strand.id, whole.entries), new Transaction(journal, settings, command)];
    const seen = what === "conversation" ? Infinity : seenAt(whole.entries, entry);
    const report = !recorder.keeps
      ? transaction.conversationOnly()
      : await withRecords(journal, settings, (records, running) => {
          const { unfinished } = new History(records, scope);
          // Its files are between two states, so it is reversed first.
          const reversal = unfinished && unfinished.time > seen ? transaction.resume(unfinished, false) : undefined;
          if (reversal && !reversal.applied) return reversal;
          const plan = { ...planRewind(records, scope, seen), session: strand.id, tip, left };
          requireEnded(plan, running);
          return transaction.run(plan);
        });
    if (report.applied) {
      await (tip === undefined ? catchUp(recorder, whole.entries) : moveConversation(recorder, journal, tip));
      await strand.sync();
    }
    const next = whole.branch.find(({ parent }) => parent === entry);
    return { ...report, prompt: next && what !== "files" ? promptOf(next) : undefined };
  });
}
