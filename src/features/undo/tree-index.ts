/** What a project held when it was last scanned, so that only files whose status has changed are read again. */
import { closeSync, constants, copyFileSync, linkSync, openSync, readFileSync, readSync } from "node:fs";
import { renameSync, rmSync, writeFileSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import { makePrivateDirectory } from "../../system/files.ts";
import { changedSince } from "../../system/status.ts";
import type { Version } from "../../workspace/version.ts";
import { CTIME, INODE, MODE, SIZE, WIDTH } from "./differing.ts";
import { countFiles, fileOf } from "./store.ts";

const HEADER_BYTES = 8;
const MAX_SEARCHES = 16;
/** A large index is written again only when reading the changed files once more would cost as much. */
const [LARGE_INDEX, MAX_UNSAVED_ROWS, MAX_UNSAVED_BYTES] = [5000, 64, 1e6];

export type Coverage = {
  /** What was not looked at or into: build and dependency folders, and unreadable or overfull ones. */
  unseen: string[];
  /** The directories that hold too much. */
  overfull: string[];
  /** When the whole tree was last listed. */
  walked: number;
  /** The `.git` folders that have been seen below the top. */
  repositories?: string[];
  /** Some file has several names. */
  linked?: boolean;
  /** Stands for the state of git's index and of `unseen`, when tracked files were last looked for in there. */
  tracked?: string;
};

/** What has changed in an index since the save whose checksum is `base`. */
export type Overlay = { base?: number; coverage: Coverage; rows: [string, Version | null, number[]][] };

function checksumAt(path: string): number {
  const [descriptor, bytes] = [openSync(path, "r"), Buffer.alloc(4)];
  readSync(descriptor, bytes, 0, 4, 0);
  closeSync(descriptor);
  return bytes.readUInt32LE();
}

/** Readers see the old file or the new. */
function replaceWith(path: string, make: (temporary: string) => void): void {
  const temporary = `${path}.${crypto.randomUUID()}.tmp`;
  makePrivateDirectory(dirname(path));
  try {
    make(temporary);
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}

export function linkOrCopy(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch {
    copyFileSync(from, to, constants.COPYFILE_FICLONE);
  }
}

/** Held in columns: a large tree would otherwise be slow to load, and take tens of megabytes. */
export class TreeIndex {
  paths: string[] = [];
  hashes: string[] = [];
  /** Empty where the content is not kept. */
  places: string[] = [];
  numbers = new Float64Array(0);
  coverage: Coverage = { unseen: [], overfull: [], walked: 0 };
  /** The checksum of the file that it was loaded from or saved to. */
  saved: number | undefined;
  readonly #unsaved = new Set<number>();
  #mustSave = true;
  /** By path: all rows, or those that were asked for. A few searches cost less than a table of a large tree. */
  readonly #rows = new Map<string, number>();
  #searches = 0;
  #keptBytes: number | undefined;
  /** Both are worked out once, and then kept up to date: a live session asks for them before each command. */
  #uncopied: Set<string> | undefined;
  #rowsInFile: Map<string, number> | undefined;

  rowOf(path: string): number | undefined {
    if (this.#searches <= MAX_SEARCHES && !this.#rows.has(path)) {
      if (this.#searches++ < MAX_SEARCHES) this.#rows.set(path, this.paths.indexOf(path));
      else this.paths.forEach((name, row) => this.#rows.set(name, row));
    }
    const row = this.#rows.get(path);
    return row === -1 ? undefined : row;
  }

  /** The files whose content was not kept. */
  get uncopied(): string[] {
    return [...(this.#uncopied ??= new Set(this.paths.filter((_, row) => this.#isUncopied(row))))];
  }

  #isUncopied(row: number): boolean {
    return this.places[row] === "" && this.hashes[row] !== "";
  }

  /** The store's files that hold its contents. */
  get files(): string[] {
    return [...(this.#rowsInFile ??= countFiles(this.places)).keys()];
  }

  #place(row: number, at: string): void {
    const counts = this.#rowsInFile;
    const count = (place: string | undefined, more: number): void => {
      if (!counts || !place) return;
      const total = (counts.get(fileOf(place)) ?? 0) + more;
      if (total > 0) counts.set(fileOf(place), total);
      else counts.delete(fileOf(place));
    };
    count(this.places[row], -1);
    count((this.places[row] = at), 1);
    if (this.#isUncopied(row)) this.#uncopied?.add(this.paths[row]!);
    else this.#uncopied?.delete(this.paths[row]!);
  }

  #keptIn(row: number): number {
    return this.places[row] ? this.number(row, SIZE) : 0;
  }

  /** The size of the files whose content is kept. */
  get keptBytes(): number {
    return (this.#keptBytes ??= this.places.reduce((sum, _, row) => sum + this.#keptIn(row), 0));
  }

  number(row: number, column: number): number {
    return this.numbers[row * WIDTH + column]!;
  }

  get(path: string): Version | null {
    const row = this.rowOf(path);
    const mode = row === undefined ? 0 : this.number(row, MODE);
    return mode === 0 ? null : { mode, hash: this.hashes[row!]!, at: this.places[row!] || undefined };
  }

  numberAt(path: string, column: number): number {
    const row = this.rowOf(path);
    return row === undefined ? 0 : this.number(row, column);
  }

  inodeOf(path: string): number {
    return this.numberAt(path, INODE);
  }

  cover(coverage: Coverage): void {
    this.#mustSave ||= !Bun.deepEquals(this.coverage, coverage);
    this.coverage = coverage;
  }

  get worthSaving(): boolean {
    const { size } = this.#unsaved;
    if (this.#mustSave || size > (this.paths.length < LARGE_INDEX ? 0 : MAX_UNSAVED_ROWS)) return true;
    return [...this.#unsaved].reduce((sum, row) => sum + this.number(row, SIZE), 0) > MAX_UNSAVED_BYTES;
  }

  get overlay(): Overlay {
    const rows = Array.from(this.#unsaved, (row): Overlay["rows"][number] => {
      const path = this.paths[row]!;
      return [path, this.get(path), [...this.numbers.subarray(row * WIDTH, (row + 1) * WIDTH)]];
    });
    return { base: this.saved, coverage: this.coverage, rows };
  }

  apply({ coverage, rows }: Overlay): void {
    this.coverage = coverage;
    for (const [path, version, numbers] of rows) {
      this.set(path, version);
      this.numbers.set(numbers, this.rowOf(path)! * WIDTH);
    }
    this.#keptBytes = undefined;
  }

  /** Puts at `path` the save that the overlay is relative to. That is mostly a link to the one at `shared`. */
  keepAt(path: string, shared: string): void {
    const link = (): void =>
      replaceWith(path, (temporary) => {
        linkOrCopy(shared, temporary);
        if (checksumAt(temporary) !== this.saved) throw new Error("Another session has replaced the index.");
      });
    try {
      if (!this.worthSaving) return link();
    } catch {
      // It is saved afresh.
    }
    this.save(path);
    replaceWith(shared, (temporary) => linkOrCopy(path, temporary));
  }

  /** Without `status`, or if the file was too fresh then for its times to show a further change, it is read again. */
  set(path: string, version: Version | null, status?: { stats: Stats; time: number }): void {
    const row = this.rowOf(path) ?? this.paths.push(path) - 1;
    this.#rows.set(path, row);
    if (row * WIDTH >= this.numbers.length) {
      const grown = new Float64Array((row + (row >> 2) + 64) * WIDTH);
      grown.set(this.numbers);
      this.numbers = grown;
    }
    const kept = this.#keptIn(row);
    const stats = status?.stats;
    const settled = stats && !changedSince(stats, status.time);
    this.numbers.set([version?.mode ?? 0, settled ? stats.ctimeMs : 0, stats?.size ?? 0, stats?.ino ?? 0], row * WIDTH);
    this.hashes[row] = version?.hash ?? "";
    this.#place(row, version?.at ?? "");
    if (this.#keptBytes !== undefined) this.#keptBytes += this.#keptIn(row) - kept;
    this.#unsaved.add(row);
  }

  /** Has a row's content read and kept afresh by the next scan. */
  expire(row: number): void {
    this.numbers[row * WIDTH + CTIME] = 0;
    this.#place(row, "");
    this.#keptBytes = undefined;
    this.#mustSave = true;
  }

  /** A checksum, a count, the numbers, then the strings. It is a cache, so it is checked in place of being synced. */
  save(path: string): void {
    const live = (_: unknown, row: number): boolean => this.number(row, MODE) !== 0;
    const columns = [this.paths, this.hashes, this.places].map((column) => column.filter(live));
    const numbers = new Float64Array(columns[0]!.length * WIDTH);
    for (let row = 0, kept = 0; row < this.paths.length; row++) {
      for (let column = 0; column < WIDTH && live(0, row); column++) numbers[kept++] = this.number(row, column);
    }
    const text = [JSON.stringify(this.coverage), ...columns.map((column) => column.join("\0"))].join("\0");
    const bytes = Buffer.allocUnsafe(HEADER_BYTES + numbers.byteLength + Buffer.byteLength(text));
    bytes.writeUInt32LE(columns[0]!.length, 4);
    bytes.set(new Uint8Array(numbers.buffer), HEADER_BYTES);
    bytes.write(text, HEADER_BYTES + numbers.byteLength);
    bytes.writeUInt32LE(Bun.hash.crc32(bytes.subarray(4)));
    replaceWith(path, (temporary) => writeFileSync(temporary, bytes, { mode: 0o600 }));
    [this.saved, this.#mustSave] = [bytes.readUInt32LE(), false];
    this.#unsaved.clear();
  }

  /** Undefined if it is missing or damaged. */
  static load(path: string): TreeIndex | undefined {
    let bytes: Buffer;
    try {
      bytes = readFileSync(path);
      if (bytes.readUInt32LE() !== Bun.hash.crc32(bytes.subarray(4))) return undefined;
    } catch {
      return undefined;
    }
    const [index, count] = [new TreeIndex(), bytes.readUInt32LE(4)];
    const end = HEADER_BYTES + count * WIDTH * 8;
    const strings = bytes.toString("utf8", end).split("\0");
    const column = (nth: number): string[] => strings.slice(1 + nth * count, 1 + (nth + 1) * count);
    index.numbers = new Float64Array(new Uint8Array(bytes.subarray(HEADER_BYTES, end)).buffer);
    Object.assign(index.coverage, JSON.parse(strings[0]!));
    [index.paths, index.hashes, index.places] = [column(0), column(1), column(2)];
    [index.saved, index.#mustSave] = [bytes.readUInt32LE(), false];
    return index;
  }
}
