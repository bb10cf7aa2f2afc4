/** A copy of the project's tree, against which the changes are found that a command does not announce. */
import type { Stats } from "node:fs";
import { join } from "node:path";
import { rawPath } from "../../system/raw-names.ts";
import { statsOf } from "../../system/status.ts";
import { plural } from "../../system/text.ts";
import { Pacer } from "../../workspace/pacer.ts";
import { isRebuilt, maxTargetBytes } from "../../workspace/survey.ts";
import { isDirectory, restorable, same, stampOf, type Version } from "../../workspace/version.ts";
import { ignoreTest } from "../../workspace/walk.ts";
import type { Difference } from "./blame.ts";
import { SIZE } from "./differing.ts";
import { isUnder, Scanner, type Scan } from "./scan.ts";
import { fileOf, mayHaveMovedIn, MOVED_IN, treeRoom, versionOf, type Store } from "./store.ts";
import type { Place } from "./targets.ts";
import { trackedAmong } from "./tracked.ts";
import type { TreeIndex } from "./tree-index.ts";

export class Mirror {
  readonly index: TreeIndex;
  /** When the tree was last scanned. */
  time = 0;
  /** How much it has copied so far. */
  copiedBytes = 0;
  readonly #place: Place;
  readonly #scanner: Scanner;

  /** `watchFrom` is the number of entries from which it pays to have the system report changes. */
  constructor(place: Place, index: TreeIndex, watchFrom: number) {
    this.#place = place;
    this.index = index;
    this.#scanner = new Scanner(place.root, index, place.settings, watchFrom);
  }

  /** The size of the largest new file that there is room for: the smallest come first. */
  #room(stale: Scan["stale"]): number {
    const { index } = this;
    let room = treeRoom(this.#place.settings.config.undo) - index.keptBytes;
    for (const [path] of stale) if (index.get(path)?.at) room += index.numberAt(path, SIZE);
    const sizes = Float64Array.from(stale, ([, stats]) => (stats.isDirectory() ? 0 : stats.size)).sort();
    return (sizes.find((size) => (room -= size) < 0) ?? Infinity) - 1;
  }

  async #capture(stale: Scan["stale"], signal?: AbortSignal): Promise<Version[]> {
    const { root, settings } = this.#place;
    const files = stale.filter(([, stats]) => !stats.isDirectory());
    const batch = files.length > 0 ? this.#place.contents?.batch(files.length, this.index) : undefined;
    const [room, limit] = [batch ? this.#room(stale) : 0, settings.config.undo.file_mb * 1e6];
    const large = files.filter(([, { size }]) => size > limit && size <= Math.min(room, maxTargetBytes(settings)));
    const tracked = new Set(
      await trackedAmong(
        root,
        settings,
        large.map(([path]) => path),
      ),
    );
    const [pacer, versions] = [new Pacer(signal), [] as Version[]];
    try {
      for (const [path, stats] of stale) {
        const fits = stats.size <= Math.min(room, limit) || tracked.has(path);
        versions.push(versionOf(`${root}/${path}`, stats, fits ? batch?.keep : undefined));
        if (fits) this.copiedBytes += stats.size;
        if (pacer.due) await pacer.yield();
      }
    } finally {
      batch?.finish();
    }
    return versions;
  }

  #differences({ stale, gone }: Scan, versions: Version[]): Difference[] {
    const [{ index }, { root, settings }] = [this, this.#place];
    const [unseen, ignored] = [new Set(index.coverage.unseen), ignoreTest(settings)];
    const saved = [...gone, ...stale.map(([path]) => path)].filter((path) => restorable(index.get(path)));
    const inodes = new Set(saved.map((path) => index.inodeOf(path)));
    const differences = gone.map((path): Difference => ({ path, before: index.get(path), after: null }));
    const obstacleOf = (path: string, stats: Stats): string | undefined => {
      // Taking these for new files would have undo delete what was there all along.
      if (isUnder(unseen, path)) return "it was not among the saved files";
      return mayHaveMovedIn(stats, this.time) && !inodes.has(stats.ino) ? MOVED_IN : undefined;
    };
    stale.forEach(([path, stats], at) => {
      const [before, after] = [index.get(path), versions[at]!];
      if (before?.hash === stampOf(stats) && before.mode === stats.mode) return;
      if (isDirectory(before) && same(before, after)) return;
      // A new ignored file, such as a log, has destroyed nothing and is no change to the project.
      if (!before && ignored(join(root, path), stats.isDirectory()) && !ignored(root, true)) return;
      differences.push({ path, before, after, stats, obstacle: before ? undefined : obstacleOf(path, stats) });
    });
    for (const path of unseen) {
      if (index.get(path) || statsOf(rawPath(join(root, path))) || isRebuilt(join(root, path), ignored)) continue;
      differences.push({ path, before: { mode: 0, hash: "unseen" }, after: null });
    }
    return differences;
  }

  /** Takes the tree as it is now. With `compare`, it returns how that differs. After a failure it is of no more use. */
  async refresh(compare: boolean, signal?: AbortSignal): Promise<Difference[]> {
    const [{ index }, time] = [this, Date.now()];
    const scan = await this.#scanner.scan(signal);
    const { stale, gone, excluded, coverage } = scan;
    const versions = await this.#capture(stale, signal);
    const differences = compare ? this.#differences(scan, versions) : [];
    stale.forEach(([path, stats], at) => index.set(path, versions[at]!, { stats, time }));
    for (const path of gone) index.set(path, null);
    // What comes to be left out while a command runs is followed to the end of it.
    if (!compare) for (const path of excluded) index.set(path, null);
    else if (excluded.length > 0) coverage.walked = 0;
    index.cover(coverage);
    this.time = time;
    return differences;
  }

  /** Has the files saved afresh whose copies are gone or may be damaged. */
  check(store: Store): void {
    const { index } = this;
    const doubtful = new Set(store.touch(index.files));
    if (doubtful.size === 0) return;
    index.places.forEach((place, row) => doubtful.has(fileOf(place)) && index.expire(row));
    this.#scanner.distrust();
  }

  /** For the user. */
  get notCovered(): string[] {
    const { uncopied: large, coverage } = this.index;
    const parts = coverage.overfull.map((directory) => `part of ${directory}, which holds too much`);
    const but = `it can only bring back one of up to ${treeRoom(this.#place.settings.config.undo) / 1e6} MB that is removed or replaced`;
    if (large.length > 0)
      parts.push(`${plural(large.length, "large or unreadable file")}, such as ${large[0]} (${but})`);
    return parts;
  }

  close(): void {
    this.#scanner.close();
  }
}
