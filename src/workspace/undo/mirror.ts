/** A copy of the project's tree, against which the changes that commands make are found. */
import type { Stats } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { plural } from "../../system/text.ts";
import { Pacer } from "../pacer.ts";
import type { Activity } from "./activity.ts";
import { scanTree } from "./scan.ts";
import { Packer, Store, versionOf } from "./store.ts";
import { knownOf, type Known, type TreeIndex } from "./tree-index.ts";
import { isDirectory, restorable, same, statsOf, type Step, type Version } from "./version.ts";

/** Of the storage, the share that one tree's files may take before compression. */
const TREE_SHARE = 0.25;

export type Findings = {
  steps: Step[];
  /** Changed by a command, beyond undoing: the reason for each path. */
  uncovered: Record<string, string>;
  /** Changed by someone else meanwhile. */
  spared: string[];
};

export const noFindings = (): Findings => ({ steps: [], uncovered: {}, spared: [] });

const bare = (known: Known | undefined): Version | null =>
  known ? { mode: known.mode, hash: known.hash, at: known.at } : null;

export class Mirror {
  readonly index: TreeIndex;
  /** When the tree was last taken in whole, and what was not looked at then. */
  taken = { time: 0, unseen: new Set<string>() };
  /** Whether the index differs from the saved one. */
  dirty = false;
  readonly #root: string;
  readonly #settings: Settings;
  readonly #store: Store | undefined;
  #scans = 0;

  /** Without a store it only notices changes. */
  constructor(root: string, settings: Settings, store: Store | undefined, index: TreeIndex = new Map()) {
    this.#root = root;
    this.#settings = settings;
    this.#store = store;
    this.index = index;
  }

  /** The size of the largest new file that is kept: the smallest come first, while there is room. */
  #sizeLimit(stale: readonly [string, Stats][], { limits }: Store): number {
    let room = limits.storage_mb * 1e6 * TREE_SHARE;
    for (const known of this.index.values()) if (known.at) room -= known.size;
    for (const [path] of stale) if (this.index.get(path)?.at) room += this.index.get(path)!.size;
    const sizes = Float64Array.from(stale, ([, stats]) => (stats.isDirectory() ? 0 : stats.size)).sort();
    const excess = sizes.find((size) => (room -= size) < 0) ?? Infinity;
    return Math.min(limits.file_mb * 1e6, excess - 1);
  }

  /** Brings the index up to date, telling `changed` of each difference first. */
  async #refresh(changed?: (path: string, now: Known | undefined, stats?: Stats) => void, signal?: AbortSignal) {
    const [time, number] = [Date.now(), ++this.#scans];
    const scan = await scanTree(this.#root, this.index, { number, surroundings: this.#settings, signal });
    const { stale } = scan;
    const gone: string[] = [];
    for (const path of scan.missed) {
      // It may only have come to be ignored.
      const stats = changed && this.#statsWithin(path);
      if (stats) stale.push([path, stats]);
      else gone.push(path);
    }
    const store = stale.length > 0 ? this.#store : undefined;
    const [packer, limit] = store ? [new Packer(store, this.index.values()), this.#sizeLimit(stale, store)] : [];
    const pacer = new Pacer(signal);
    const fresh: Known[] = [];
    try {
      for (const [path, stats] of stale) {
        const version = versionOf(`${this.#root}/${path}`, stats, stats.size <= limit! ? packer?.keep : undefined);
        fresh.push(knownOf(version, stats, time, number));
        if (pacer.due) await pacer.rest();
      }
    } finally {
      packer?.finish();
    }
    stale.forEach(([path, stats], at) => changed?.(path, fresh[at], stats));
    for (const path of gone) changed?.(path, undefined);
    stale.forEach(([path], at) => this.index.set(path, fresh[at]!));
    for (const path of gone) this.index.delete(path);
    this.dirty ||= stale.length + gone.length > 0;
    this.taken = { time, unseen: new Set(scan.unseen) };
    return scan;
  }

  /** Undefined too if a parent has become a link, behind which is another tree. */
  #statsWithin(path: string): Stats | undefined {
    const stats = statsOf(join(this.#root, path));
    const parent = path.slice(0, Math.max(0, path.lastIndexOf("/")));
    return stats && (!parent || this.#statsWithin(parent)?.isDirectory()) ? stats : undefined;
  }

  /** Takes the tree as it is now. Returns what it does not cover, for the user. */
  async take(signal: AbortSignal): Promise<string[]> {
    const lost = new Set(this.#store?.touch(Store.filesOf(this.index.values())));
    for (const [path, known] of lost.size > 0 ? this.index : []) {
      if (known.at && lost.has(known.at.split(":")[0]!)) this.index.delete(path);
    }
    const { crowded } = await this.#refresh(undefined, signal);
    const gaps = [...crowded].map((directory) => `part of ${directory}, which has too many files`);
    const large: string[] = [];
    for (const [path, known] of this.#store ? this.index : []) if (!restorable(known)) large.push(path);
    if (large.length > 0) gaps.push(`${plural(large.length, "large or unreadable file")}, such as ${large[0]}`);
    return gaps;
  }

  #wasUnseen(path: string): boolean {
    for (let end = path.length; end > 0; end = path.lastIndexOf("/", end - 1)) {
      if (this.taken.unseen.has(path.slice(0, end))) return true;
    }
    return this.taken.unseen.has("");
  }

  /** Sorts differences from the index into `findings`. */
  #judge(findings: Findings, activity: Activity): (path: string, now: Known | undefined, stats?: Stats) => void {
    let inodes: Set<number> | undefined;
    const wasKnown = (inode: number): boolean =>
      (inodes ??= new Set([...this.index.values()].map((known) => known.inode))).has(inode);
    return (path, now, stats) => {
      const [before, after] = [bare(this.index.get(path)), bare(now)];
      if (same(before, after)) return;
      const ours = !stats || isDirectory(after) || activity.explains(stats);
      // Taking these for new files would have undo delete the only copy.
      const surfaced = !before && this.#wasUnseen(path);
      const movedIn = !before && stats?.isFile() && activity.predates(stats, this.taken.time) && !wasKnown(stats.ino);
      if (surfaced) {
        if (ours && !isDirectory(after)) findings.uncovered[path] = "it was ignored";
      } else if (!ours) findings.spared.push(path);
      else if (movedIn) findings.uncovered[path] = "it came from a place that is not covered";
      else if (!restorable(before ?? after)) findings.uncovered[path] = "it is too large, or unreadable";
      else findings.steps.push({ path, before, after });
    };
  }

  /** What has changed since the last look. */
  async compare(activity: Activity): Promise<Findings> {
    const findings = noFindings();
    const { unseen } = this.taken;
    await this.#refresh(this.#judge(findings, activity));
    for (const path of unseen) {
      if (this.taken.unseen.has(path) || statsOf(join(this.#root, path))) continue;
      findings.uncovered[path] = "it was ignored, and is deleted";
    }
    return findings;
  }

  /** Takes in one path that has just been captured. With `activity`, a difference goes into `findings`. */
  note(path: string, version: Version | null, judged?: { findings: Findings; activity: Activity }): void {
    const stats = statsOf(join(this.#root, path));
    const now = version && stats ? knownOf(version, stats, 0, this.#scans) : undefined;
    if (judged && !this.#wasUnseen(path)) this.#judge(judged.findings, judged.activity)(path, now, stats);
    if (now) this.index.set(path, now);
    else this.index.delete(path);
    this.dirty = true;
  }
}
