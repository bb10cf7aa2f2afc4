/** Other turns in the same tree: what the running ones may be changing, and the records that the killed ones owe. */
import { resolve } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { displayPath } from "../../system/paths.ts";
import { isRemote } from "../../system/watcher.ts";
import { blame, changedAt, knownSteps, type Difference, type KnownStep, type Verdict } from "./blame.ts";
import { GitCopy } from "./git-copy.ts";
import type { Journal } from "./journal.ts";
import { HEARTBEAT_MS, Marker, type Pending } from "./marker.ts";
import { Mirror } from "./mirror.ts";
import { authorOf, noFindings, type Changed, type Findings, type JournalRecord } from "./records.ts";
import { Store } from "./store.ts";
import { compareTargets, type SavedTargets, type TargetDifference } from "./targets.ts";
import { TreeIndex } from "./tree-index.ts";

/** How long after its last heartbeat a process may have lived, and its commands may have taken to die. */
const [ALIVE_MS, DYING_MS] = [2 * HEARTBEAT_MS, 1500];

export const isEmpty = ({ steps, uncovered, skipped }: Findings): boolean =>
  steps.length + Object.keys(uncovered).length + skipped.length === 0;

function runningSteps({ targets, copies, time }: SavedTargets): KnownStep[] {
  const before = new Map(copies.map(({ path, version }) => [path, version]));
  const paths = new Set([...targets.map(({ path }) => path), ...before.keys()]);
  return Array.from(paths, (path) => ({ path, before: before.get(path) ?? null, began: time }));
}

/**
 * What others are known to have done or to be doing. Of two running calls that name one path, the later answers for it,
 * so a call that `began` at some time is told only of later ones.
 */
export function othersSteps(
  journal: Journal | undefined,
  turn: string,
  ownCalls: readonly SavedTargets[],
  records: () => JournalRecord[],
  began = 0,
): KnownStep[] {
  // A call leaves its marker only once it is in the journal, so reading in this order misses none.
  const markers = journal ? Marker.all(journal).filter((marker) => marker.turn !== turn) : [];
  const calls = [...ownCalls, ...markers.flatMap((marker) => marker.read()?.calls ?? [])];
  const running = calls.filter(({ time }) => time > began).sort((a, b) => a.time - b.time);
  const all = records();
  // An undo can have the same millisecond as a call, and is never that call's record.
  const ofCalls = running.length > 0 ? all.filter(({ type }) => type === "changed") : [];
  const keyOf = (step: KnownStep): string => `${step.began} ${step.path}`;
  const inBoth = new Set(knownSteps(ofCalls, turn).map(keyOf));
  return [...knownSteps(all, turn), ...running.flatMap(runningSteps).filter((step) => !inBoth.has(keyOf(step)))];
}

async function recordRest(journal: Journal, settings: Settings, marker: Marker, pending: Pending): Promise<void> {
  const { session, calls, baseline, head, branch } = pending;
  const { root } = journal;
  const [place, lastAlive] = [{ root, settings, contents: new Store(settings) }, marker.lastAlive];
  const timesHold = !isRemote(root);
  const known = (since: number, began?: number): KnownStep[] =>
    othersSteps(journal, marker.turn, [], () => journal.after(since), began);
  const record = (findings: Findings, more: Pick<Changed, "began" | "scanned">, background?: boolean): void => {
    if (isEmpty(findings)) return;
    journal.append({
      type: "changed",
      session,
      ...authorOf(marker.turn, background),
      head,
      branch,
      ...more,
      ...findings,
    });
  };
  /** How long after the last heartbeat a path changed. */
  const lateness = (differences: readonly Difference[], began: number): ((path: string) => number) => {
    const fresh = new Set(differences.filter(({ before }) => !before).map(({ path }) => path));
    const existed = (directory: string): boolean => !fresh.has(displayPath(root, directory));
    return (path) => (timesHold ? changedAt(resolve(root, path), began, existed) - lastAlive : DYING_MS);
  };

  for (const saved of calls.toReversed()) {
    const [differences, findings] = [compareTargets(place, saved), noFindings()];
    const late = lateness(differences, saved.time);
    // No heartbeat is heard while one of our own tools writes.
    const grace = saved.command ? ALIVE_MS : DYING_MS;
    const judge = ({ path, before, named, removed }: TargetDifference, isLast: boolean): Verdict => {
      if (named && isLast && (removed || late(path) <= grace)) return "certain";
      // What the call destroyed can still be asked for, though someone has changed the file since.
      return !before && isLast && late(path) > DYING_MS ? "other" : "inferred";
    };
    blame(differences, known(saved.since, saved.time), saved.until, judge, findings);
    record(findings, { began: saved.time }, saved.background);
  }

  const index = baseline && TreeIndex.load(marker.indexFile);
  if (!index) return;
  // The index is replaced just before the marker is, and is then the later of the two.
  if (baseline.overlay?.base === index.saved) index.apply(baseline.overlay!);
  const mirror = new Mirror(place, index, Infinity);
  mirror.time = baseline.time;
  const inodes = new Map(index.paths.map((path) => [path, index.inodeOf(path)]));
  const differences = (await mirror.refresh(true)).concat(new GitCopy(journal, settings).losses());
  const findings = noFindings();
  const late = lateness(differences, baseline.time);
  const later = ({ path, after }: Difference): boolean => !!after && late(path) > DYING_MS;
  const movedLater = new Set(differences.filter(later).map(({ stats }) => stats!.ino));
  const judge = (difference: Difference, isLast: boolean): Verdict => {
    const others = difference.after ? later(difference) : movedLater.has(inodes.get(difference.path)!);
    return isLast && others ? "other" : "inferred";
  };
  blame(differences, known(baseline.since), baseline.until, judge, findings);
  record(findings, { began: baseline.time, scanned: true }, baseline.background);
}

/**
 * Completes the records of turns whose process was killed, or could not write them, and returns the turns that are
 * still running. If it fails, what they saved stays for the next try. Call it while the journal is locked.
 */
export async function recover(journal: Journal, settings: Settings): Promise<Set<string>> {
  const running = new Set<string>();
  for (const marker of Marker.all(journal).sort((a, b) => a.lastAlive - b.lastAlive)) {
    if (!marker.claim()) {
      running.add(marker.turn);
      continue;
    }
    try {
      const pending = marker.read();
      if (pending) await recordRest(journal, settings, marker, pending);
      marker.remove();
    } finally {
      marker.release();
    }
  }
  return running;
}
