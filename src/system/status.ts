/** The status of many files, without an object for each. */
import { ptr, type Pointer } from "bun:ffi";
import { closeSync, lstatSync, openSync } from "node:fs";
import { libc } from "./libc.ts";

export interface Status {
  mode: number;
  ino: number;
  ctimeMs: number;
  mtimeMs: number;
  size: number;
  nlink: number;
}

/** A time from `eachStatus` and one from `Stats` are rounded differently. */
export const isSameTime = (one: number, other: number): boolean => Math.abs(one - other) < 0.001;

const STATX = process.platform === "linux" ? ({ x64: 332, arm64: 291 } as Record<string, number>)[process.arch] : 0;
const [AT_SYMLINK_NOFOLLOW, WANTED_FIELDS] = [0x100, 0x3c7];
/** Where `struct statx` has them, in 32-bit words. */
const [LINKS, MODE, INODE, SIZE, CTIME, MTIME] = [4, 7, 8, 10, 24, 28];

let syscall:
  | ((call: number, at: number, path: Pointer, flags: number, mask: number, out: Pointer) => number)
  | undefined;

/** Undefined also where a file stands in the way, or the directory is closed to us. */
export function statsOf(path: string | Buffer) {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** How far a file's times can lag the clock: a tick of the kernel's, or two seconds where they have no fractions. */
export const clockSlack = ({ ctimeMs }: Status): number => (ctimeMs % 1000 === 0 ? 2000 : 12);

/** Whether a file may have changed at `time` or later. If so, what was read of it then cannot be relied on. */
export const changedSince = (status: Status, time: number): boolean => status.ctimeMs >= time - clockSlack(status);

/** `lstat` of paths under a directory, in order. On Linux a direct system call makes it faster. A result is reused. */
export function eachStatus(
  root: string,
  paths: string[],
  visit: (status: Status | undefined, at: number) => void,
): void {
  if (!STATX) return paths.forEach((path, at) => visit(statsOf(`${root}/${path}`), at));

  syscall ??= libc({ syscall: { args: ["i64", "i32", "ptr", "i32", "u32", "ptr"], returns: "i32" } }).syscall;
  const [names, words] = [Buffer.from(`${paths.join("\0")}\0`), new Uint32Array(64)];
  const [first, out, directory] = [ptr(names), ptr(words), openSync(root, "r")];
  const status: Status = { mode: 0, ino: 0, ctimeMs: 0, mtimeMs: 0, size: 0, nlink: 0 };
  try {
    for (let at = 0, offset = 0; at < paths.length; at++, offset = names.indexOf(0, offset) + 1) {
      const failed =
        syscall(STATX, directory, (first + offset) as Pointer, AT_SYMLINK_NOFOLLOW, WANTED_FIELDS, out) !== 0;
      status.mode = words[MODE]! & 0xffff;
      status.nlink = words[LINKS]!;
      status.ino = words[INODE]! + words[INODE + 1]! * 2 ** 32;
      status.size = words[SIZE]! + words[SIZE + 1]! * 2 ** 32;
      status.ctimeMs = words[CTIME]! * 1000 + words[CTIME + 2]! / 1e6;
      status.mtimeMs = words[MTIME]! * 1000 + words[MTIME + 2]! / 1e6;
      // An old kernel or a container may lack the call.
      visit(failed ? statsOf(`${root}/${paths[at]}`) : status, at);
    }
  } finally {
    closeSync(directory);
  }
}
