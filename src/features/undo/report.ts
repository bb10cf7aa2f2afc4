/** What an undo has done or would do, for clients and people. */
import { isAbsolute, relative, resolve } from "node:path";
import type { RestoreReport } from "../../protocol/lineage.ts";
import { section } from "../../system/lists.ts";
import { spelledOut } from "../../system/raw-names.ts";
import { isDirectory, touchesContent } from "../../workspace/version.ts";
import type { Changed } from "./records.ts";
import type { Restoration } from "./restore.ts";

export const MAX_LISTED = 30;
const VERBS = { restore: "Restored", delete: "Deleted", merge: "Restored, keeping later changes" } as const;
const INTENTIONS = { restore: "Would restore", delete: "Would delete", merge: "Would restore, keeping later changes" };

/** A path of the journal's, as seen from the working directory. */
export const shownFrom = (root: string, cwd: string, path: string): string =>
  spelledOut(isAbsolute(path) ? path : relative(cwd, resolve(root, path)) || ".");

/** A repository's many files take one line. */
const folded = (paths: readonly string[]): string[] => [
  ...new Set(paths.map((path) => path.replace(/^((?:.*?\/)??\.git\/)\S+$/, "$1"))),
];

export interface Outcome extends Pick<RestoreReport, "applied" | "conversation" | "stopped"> {
  /** The inferred changes that it takes back or asks about. */
  inferred: string[];
  /** The records that it takes back. */
  records: readonly Changed[];
  remarks: string[];
}

export function reportOf(restoration: Restoration, outcome: Outcome, show: (path: string) => string): RestoreReport {
  const { applied, conversation, stopped, records, remarks } = outcome;
  const reasons = [...records.map((record) => record.uncovered), restoration.uncovered].flatMap(Object.entries<string>);
  const uncovered = [...new Map(reasons)].map(([path, reason]) => `${show(path)} (${reason})`);
  const [conflicts, damaged] = [restoration.conflicts.map(show), restoration.damaged.map(show)];
  const inferred = outcome.inferred.map(show);
  const files = restoration.moves.filter(touchesContent).map(({ path, after, merged }): RestoreReport["files"][0] => ({
    path: show(path),
    action: merged ? "merge" : after && !isDirectory(after) ? "restore" : "delete",
  }));

  const lines: string[] = [];
  const list = (title: string, items: readonly string[]): number =>
    lines.push(...section(title, folded(items), MAX_LISTED));
  for (const action of ["restore", "merge", "delete"] as const) {
    const paths = files.filter((file) => file.action === action).map(({ path }) => path);
    list((applied ? VERBS : INTENTIONS)[action], paths);
  }
  if (conversation) lines.push(applied ? "Moved the conversation." : "Would move the conversation.");
  if (files.length === 0) lines.push("No file changes.");
  list("Left alone, as someone else changed them", [...new Set(records.flatMap(({ skipped }) => skipped.map(show)))]);
  list("Not covered", uncovered);
  list("Not restored, as their snapshots are missing or damaged", damaged);
  list(applied ? "Overwritten, until a redo" : "Conflicts with later changes", conflicts);
  // Whoever is to confirm these needs to see them all.
  const doubt = records.some(({ background }) => background)
    ? "Changed beside a job or a hook, and perhaps by you"
    : "Changed while a command ran, by it or by someone else";
  if (!applied) lines.push(...section(doubt, folded(inferred)));
  const summary = [...lines, ...remarks].join("\n");
  return { applied, conversation, files, conflicts, inferred, uncovered, damaged, stopped, summary };
}
