/** Compares a project with its index, by status alone. */
import type { Stats } from "node:fs";
import { Pacer } from "../pacer.ts";
import { walk, type Surroundings } from "../walk.ts";
import { unchanged, type TreeIndex } from "./tree-index.ts";
import { isDirectory, statsOf } from "./version.ts";

const MOST_ENTRIES = 300_000;
/** Under one top-level directory, so that a data set leaves room for the source beside it. */
const MOST_IN_BRANCH = 100_000;

export interface Scan {
  /** New or changed, with parents before their contents. */
  stale: [string, Stats][];
  /** In the index, and not come across. */
  missed: string[];
  /** What was not looked at or into. */
  unseen: string[];
  /** The top-level directories that have too many entries. */
  crowded: Set<string>;
}

/** Marks the entries that it comes across with `number`. */
export async function scanTree(
  root: string,
  index: TreeIndex,
  { number, surroundings, signal }: { number: number; surroundings: Surroundings; signal?: AbortSignal },
): Promise<Scan> {
  const scan: Scan = { stale: [], missed: [], unseen: [], crowded: new Set() };
  const pacer = new Pacer(signal);
  const base = `${root}/`;
  let [total, inBranch, branch, met] = [0, 0, "", 0];

  const visit = (path: string, directory: boolean): void => {
    const known = index.get(path);
    const stats = known && directory && isDirectory(known) ? null : statsOf(base + path);
    if (stats === undefined) return;
    if (known) [known.scan, met] = [number, met + 1];
    if (stats && !(known && unchanged(known, stats))) scan.stale.push([path, stats]);
  };

  for (const listing of walk(root, surroundings)) {
    const { prefix, files, links, directories, ignored } = listing;
    if (!branch || !prefix.startsWith(branch)) [branch, inBranch] = [prefix, 0];
    const count = files.length + links.length + directories.length;
    const fits = total + count <= MOST_ENTRIES && inBranch + count <= MOST_IN_BRANCH;
    if (!fits) scan.crowded.add(branch || "./");
    if (!fits || !listing.readable) {
      scan.unseen.push(prefix.slice(0, -1));
      listing.directories = [];
      continue;
    }
    total += count;
    inBranch += count;
    for (const name of files) visit(prefix + name, false);
    for (const name of links) visit(prefix + name, false);
    for (const name of directories) visit(prefix + name, true);
    for (const name of ignored) scan.unseen.push(prefix + name);
    if (pacer.due) await pacer.rest();
  }
  if (met < index.size) for (const [path, known] of index) if (known.scan !== number) scan.missed.push(path);
  return scan;
}
