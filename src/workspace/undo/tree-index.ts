/** What a project held when it was last scanned, so that only files whose status has changed are read again. */
import { readFileSync, type Stats } from "node:fs";
import { writeAtomically } from "../../system/files.ts";
import type { Version } from "./version.ts";

export type Known = Version & {
  /** Zero if the file was too fresh for its times to show a further change. */
  ctime: number;
  mtime: number;
  size: number;
  inode: number;
  /** The last scan that came by. */
  scan: number;
};

export type TreeIndex = Map<string, Known>;

const NUMBERS = 5;

/** How far a file's times can lag the clock: a tick of the kernel's, or two seconds where they have no fractions. */
export const clockSlack = ({ ctimeMs }: Stats): number => (ctimeMs % 1000 === 0 ? 2000 : 12);

export function knownOf({ mode, hash, at }: Version, stats: Stats, statTime: number, scan: number): Known {
  const ctime = statTime - stats.ctimeMs > clockSlack(stats) ? stats.ctimeMs : 0;
  return { mode, hash, at, ctime, mtime: stats.mtimeMs, size: stats.size, inode: stats.ino, scan };
}

export function unchanged(known: Known, stats: Stats): boolean {
  const { ctimeMs, mtimeMs, size, mode, ino } = stats;
  return (
    known.ctime === ctimeMs &&
    known.mtime === mtimeMs &&
    known.size === size &&
    known.mode === mode &&
    known.inode === ino
  );
}

/** A checksum, a count, five numbers for each entry, and then three strings for each. */
export function saveIndex(path: string, index: TreeIndex): void {
  const numbers = new Float64Array(2 + index.size * NUMBERS);
  const strings: string[] = [];
  let at = 2;
  for (const [name, known] of index) {
    numbers[at++] = known.mode;
    numbers[at++] = known.ctime;
    numbers[at++] = known.mtime;
    numbers[at++] = known.size;
    numbers[at++] = known.inode;
    strings.push(name, known.hash, known.at ?? "");
  }
  numbers[1] = index.size;
  const bytes = Buffer.concat([new Uint8Array(numbers.buffer), Buffer.from(strings.join("\0"))]);
  bytes.writeUInt32LE(Bun.hash.crc32(bytes.subarray(8)));
  writeAtomically(path, bytes);
}

/** Undefined if it is missing or damaged. */
export function loadIndex(path: string): TreeIndex | undefined {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
    if (bytes.readUInt32LE() !== Bun.hash.crc32(bytes.subarray(8))) return undefined;
  } catch {
    return undefined;
  }
  const end = (2 + new Float64Array(bytes.buffer, bytes.byteOffset, 2)[1]! * NUMBERS) * 8;
  const numbers = new Float64Array(bytes.buffer, bytes.byteOffset, end / 8);
  const strings = bytes.toString("utf8", end).split("\0");
  const index: TreeIndex = new Map();
  for (let number = 2, string = 0; number < numbers.length; number += NUMBERS, string += 3) {
    index.set(strings[string]!, {
      mode: numbers[number]!,
      hash: strings[string + 1]!,
      at: strings[string + 2] || undefined,
      ctime: numbers[number + 1]!,
      mtime: numbers[number + 2]!,
      size: numbers[number + 3]!,
      inode: numbers[number + 4]!,
      scan: 0,
    });
  }
  return index;
}
