/** What has happened to a session's changes while it was not looking: a kill, or an undo from elsewhere. */
import type { Entry } from "../../protocol/entries.ts";
import { userMessage } from "../../protocol/messages.ts";
import type { FeatureContext } from "../../session/feature.ts";
import { readWhole } from "../../strand/tree.ts";
import { atMost } from "../../system/lists.ts";
import { displayPath } from "../../system/paths.ts";
import { realTarget } from "../../workspace/resolve.ts";
import { touchesContent, type Step } from "../../workspace/version.ts";
import { History } from "./history.ts";
import { placesOf } from "./hunks.ts";
import { Journal } from "./journal.ts";
import { Marker } from "./marker.ts";
import type { Recorder } from "./recorder.ts";
import type { Changed, JournalRecord } from "./records.ts";
import { recover } from "./recover.ts";
import { MAX_LISTED, shownFrom } from "./report.ts";
import { scopeOf, seenAt } from "./scope.ts";
import { Store } from "./store.ts";

/** The journal with all that killed turns owed it. Undefined if there is none. */
async function completeJournal({ keeps, session: { settings } }: Recorder): Promise<Journal | undefined> {
  const journal = keeps ? Journal.of(settings) : undefined;
  if (!journal?.exists) return undefined;
  if (Marker.all(journal).length > 0) await journal.exclusively(() => recover(journal, settings));
  return journal;
}

const madeBy = (session: string, records: readonly JournalRecord[]): Changed[] =>
  records
    .filter((record) => record.type === "changed")
    .filter((record) => record.session === session && !record.background);

/** The files that the session's last turn changed, if that did not end. */
export async function unendedFiles(recorder: Recorder): Promise<string[]> {
  const { settings, strand } = recorder.session;
  const records = (await completeJournal(recorder))?.after(strand.state.journal?.seen ?? Infinity) ?? [];
  const turn = { files: new Set<string>(), originals: new Map() };
  for (const record of madeBy(strand.id, records)) recorder.credit([turn], record, !!record.scanned);
  return [...turn.files].map((path) => displayPath(settings.cwd, path)).sort();
}

/** Tells the model of undos since it last heard. Returns the records of a turn of its own that did not end. */
export async function catchUp(recorder: Recorder, entries?: readonly Entry[]): Promise<Changed[]> {
  const { settings, strand } = recorder.session;
  const journal = await completeJournal(recorder);
  if (!journal) return [];
  let seen = strand.state.journal?.seen;
  const whole = async (): Promise<readonly Entry[]> => (entries ??= (await readWhole(strand.store, strand.id)).entries);
  seen ??= seenAt(await whole(), Infinity);
  const news = journal.after(seen);
  const closed = new Set(news.flatMap((record) => (record.type === "done" ? record.of : [])));
  const restores = closed.size === 0 ? [] : new History(journal.after(0), scopeOf(strand.id, await whole())).restores;
  for (const { steps, reverses, remaining } of restores.filter(({ time }) => closed.has(time))) {
    const left = new Set(Object.values(remaining).flatMap((changes) => (changes ?? []).map(({ path }) => path)));
    const extent = (step: Step): string =>
      reverses === undefined && left.has(step.path) ? ` (only ${placesOf(step, new Store(settings))})` : "";
    const paths = steps
      .filter(touchesContent)
      .map((step) => shownFrom(journal.root, realTarget(settings.cwd), step.path) + extent(step));
    const what = reverses === undefined ? "undid your changes to" : "put back the changes that had been undone in";
    const text = `The user ${what} these files: ${atMost(paths, MAX_LISTED).join(", ")}`;
    if (paths.length > 0) await strand.addMessage(userMessage(text, "system"));
  }
  if (news.length > 0) await recorder.mark(journal);
  return madeBy(strand.id, news);
}

/** Whether any change that the session made from `time` on has been undone, in whole or in part. */
export function undoneSince({ settings, strand }: FeatureContext, time: number): boolean {
  const history = new History(Journal.of(settings).after(0));
  return history.turns.some(({ session, records, remaining }) => {
    const steps = records.flatMap((record) => record.steps);
    return session === strand.id && records.at(-1)!.time >= time && !Bun.deepEquals(remaining ?? [], steps);
  });
}
