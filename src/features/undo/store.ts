/** The contents that snapshots refer to: compressed, checked by their hash, and pruned by age and total size. */
import { closeSync, fsyncSync, openSync, readSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import type { Stats } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../../config/settings.ts";
import { makePrivateDirectory, namesIn, writeAtomically } from "../../system/files.ts";
import { clockSlack, eachStatus, statsOf } from "../../system/status.ts";
import { contentOf, hashOf, stampOf, type Version } from "../../workspace/version.ts";

/** Room for contents is given back a pack at a time. */
const PACK_BYTES = 32_000_000;
const FLUSH_BYTES = 1_000_000;
export const DAY_MS = 24 * 3600 * 1000;
/** It looks at every file of every project, which a live session need not do in each turn. */
const PRUNE_EVERY_MS = 60_000;
/** More contents than this go into a pack, which costs one wait for the disk in place of one each. */
const MAX_LOOSE = 8;
export const MOVED_IN = "it came from a place that is not covered";

/** The share of the storage that one tree's files may take before compression. */
export const treeRoom = (limits: Store["limits"]): number => (limits.storage_mb * 1e6) / 4;

/** Keeps content, and says where. */
export type Keep = (bytes: Uint8Array) => Pick<Version, "hash" | "at">;

const compress = (bytes: Uint8Array): Buffer => Bun.zstdCompressSync(bytes, { level: 1 });
export const fileOf = (at: string): string => at.slice(0, at.indexOf(":"));

/** How many of these places are in each file. */
export function countFiles(places: readonly (string | undefined)[]): Map<string, number> {
  const counts = new Map<string, number>();
  let last = "\0";
  for (const at of places) {
    if (!at) continue;
    // Neighbours are mostly in one pack.
    if (!at.startsWith(last)) last = fileOf(at);
    counts.set(last, (counts.get(last) ?? 0) + 1);
  }
  return counts;
}

export const filesOf = (places: readonly (string | undefined)[]): Set<string> => new Set(countFiles(places).keys());

/** What is at `path` now. Without `keep`, or if it cannot be read, only its stamp is taken. */
export function versionOf(path: string, stats: Stats, keep: Keep | undefined): Version {
  const { mode } = stats;
  if (stats.isDirectory()) return { mode, hash: "" };
  const bytes = keep && contentOf(path, stats);
  return bytes ? { mode, ...keep(bytes) } : { mode, hash: stampOf(stats) };
}

/** Whether a file that is new at its path is older than `time`, where the file system can tell. */
export const mayHaveMovedIn = (stats: Stats | undefined, time: number): boolean =>
  !!stats?.isFile() && stats.birthtimeMs > 0 && stats.birthtimeMs < time - clockSlack(stats);

/** Contents that are in the store already: the place of each hash, row by row. */
type Kept = { places: readonly (string | undefined)[]; hashes: readonly string[] };

/** Nothing that it keeps is safe before `finish`. */
export type Batch = { keep: Keep; finish(): void };

export type Contents = Pick<Store, "batch" | "read">;

/** For a turn whose changes are to be reviewed, where nothing may be kept on disk. */
export function contentsInMemory(): Contents {
  const packed = new Map<string, Buffer>();
  const keep: Keep = (bytes) => {
    const hash = hashOf(bytes);
    packed.getOrInsertComputed(hash, () => compress(bytes));
    return { hash, at: "memory:" };
  };
  return {
    batch: () => ({ keep, finish() {} }),
    read: ({ hash }) => packed.get(hash) && Bun.zstdDecompressSync(packed.get(hash)!),
  };
}

/**
 * We give our files times in whole seconds once they are written or checked. A fraction shows that something else has
 * written to one since, without reading it.
 */
export const isSealed = ({ mtimeMs }: Stats): boolean => mtimeMs % 1000 === 0;

function markUsed(path: string, sealed: boolean): void {
  const seconds = Math.floor(Date.now() / 1000) + (sealed ? 0 : 0.5);
  utimesSync(path, seconds, seconds);
}

export class Store {
  readonly directory: string;
  readonly limits: Settings["config"]["undo"];
  #pruned = 0;
  /** An edit often begins with what the last one left, which need not be read back. */
  #lastKept = "";

  constructor({ dirs, config }: Settings) {
    this.directory = join(dirs.data, "snapshots", "v1");
    this.limits = config.undo;
  }

  path(name: string): string {
    return join(this.directory, name);
  }

  /** In a file of its own, named by its hash. It is on the disk when this returns. */
  readonly keep: Keep = (bytes) => {
    const hash = hashOf(bytes);
    const name = `${hash}.zst`;
    const place = (): Pick<Version, "hash" | "at"> => ({ hash, at: `${name}:0:${statsOf(this.path(name))?.size}` });
    const stats = statsOf(this.path(name));
    const sound = stats && ((name === this.#lastKept && isSealed(stats)) || this.read(place()));
    if (!sound) writeAtomically(this.path(name), compress(bytes));
    markUsed(this.path(name), true);
    this.#lastKept = name;
    return place();
  };

  /** For about `count` contents. Those that `index` has are not kept twice. */
  batch(count: number, index?: Kept): Batch {
    return count > MAX_LOOSE ? new Packer(this, index) : { keep: this.keep, finish() {} };
  }

  /** Undefined if it was never kept, is gone or is damaged. */
  read({ at, hash }: Pick<Version, "hash" | "at">): Buffer | undefined {
    const [name = "", offset, length] = at?.split(":") ?? [];
    let descriptor: number | undefined;
    try {
      const packed = Buffer.alloc(Number(length));
      readSync((descriptor = openSync(this.path(name), "r")), packed, 0, packed.length, Number(offset));
      const bytes = Bun.zstdDecompressSync(packed);
      return hashOf(bytes) === hash ? bytes : undefined;
    } catch {
      return undefined;
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  /** Marks files as just used, so that they are pruned last. Returns those that are gone, or may be damaged. */
  touch(names: Iterable<string>): string[] {
    return [...names].filter((name) => {
      const stats = statsOf(this.path(name));
      if (stats && Date.now() - stats.mtimeMs >= 1000) markUsed(this.path(name), isSealed(stats));
      return !stats || !isSealed(stats);
    });
  }

  /** Has whoever would rely on a file save its contents afresh. */
  distrust(name: string): void {
    if (statsOf(this.path(name))) markUsed(this.path(name), false);
  }

  /** Removes what is too old, then the least recently used until the rest fits. What was used `since` stays. */
  prune(since: number): void {
    const names = Date.now() - this.#pruned < PRUNE_EVERY_MS ? [] : namesIn(this.directory);
    if (names.length === 0) return;
    this.#pruned = Date.now();
    const files: { name: string; size: number; used: number }[] = [];
    eachStatus(this.directory, names, (status, at) => {
      if (status) files.push({ name: names[at]!, size: status.size, used: status.mtimeMs });
    });
    let total = files.reduce((sum, { size }) => sum + size, 0);
    for (const { name, size, used } of files.sort((a, b) => a.used - b.used)) {
      const expired = Date.now() - used > this.limits.days * DAY_MS;
      if (used >= since || (!expired && total <= this.limits.storage_mb * 1e6)) return;
      rmSync(this.path(name), { force: true });
      total -= size;
    }
  }
}

/** Keeps many contents in few files. */
class Packer implements Batch {
  readonly #store: Store;
  /** Where each content is already, by hash. */
  readonly #places = new Map<string, string>();
  #pack: { name: string; descriptor: number; size: number } | undefined;
  #unwritten: Buffer[] = [];
  #unwrittenBytes = 0;

  constructor(store: Store, index: Kept | undefined) {
    this.#store = store;
    index?.places.forEach((at, row) => at && this.#places.set(index.hashes[row]!, at));
  }

  readonly keep: Keep = (bytes) => {
    const hash = hashOf(bytes);
    return { hash, at: this.#places.getOrInsertComputed(hash, () => this.#append(compress(bytes))) };
  };

  #append(packed: Buffer): string {
    if (this.#pack && this.#pack.size > PACK_BYTES) this.finish();
    if (!this.#pack) {
      const name = `${crypto.randomUUID().slice(-12)}.pack`;
      makePrivateDirectory(this.#store.directory);
      this.#pack = { name, descriptor: openSync(this.#store.path(name), "wx", 0o600), size: 0 };
    }
    const at = `${this.#pack.name}:${this.#pack.size}:${packed.length}`;
    this.#pack.size += packed.length;
    this.#unwritten.push(packed);
    this.#unwrittenBytes += packed.length;
    if (this.#unwrittenBytes > FLUSH_BYTES) this.#flush(this.#pack.descriptor);
    return at;
  }

  #flush(descriptor: number): void {
    writeFileSync(descriptor, Buffer.concat(this.#unwritten.splice(0)));
    this.#unwrittenBytes = 0;
  }

  finish(): void {
    if (!this.#pack) return;
    const { name, descriptor } = this.#pack;
    this.#pack = undefined;
    try {
      this.#flush(descriptor);
      fsyncSync(descriptor);
      markUsed(this.#store.path(name), true);
    } finally {
      closeSync(descriptor);
    }
  }
}
