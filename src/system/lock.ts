/** Kernel file locks. They end with the process that holds them, so none is ever stale. */
import { closeSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { AgentError } from "../protocol/failure.ts";
import { makePrivateDirectory } from "./files.ts";
import { libc } from "./libc.ts";
import { lockFile } from "./windows.ts";

const EXCLUSIVE_NONBLOCKING = 2 | 4;
const WAIT_LIMIT_MS = 10_000;

let flock: ((descriptor: number, operation: number) => number) | undefined;

/** Takes the lock on a file that is open for reading or plain writing, until it is closed. False if another holder has it. */
export function tryLock(descriptor: number): boolean {
  if (process.platform === "win32") return lockFile(descriptor);
  flock ??= libc({ flock: { args: ["i32", "i32"], returns: "i32" } }).flock;
  return flock(descriptor, EXCLUSIVE_NONBLOCKING) === 0;
}

/** Runs `work` while no other process is inside `withLock` for the same lock file. */
export async function withLock<Result>(path: string, work: () => Result | Promise<Result>): Promise<Result> {
  makePrivateDirectory(dirname(path));
  const descriptor = openSync(path, "a+", 0o600);
  try {
    const deadline = Date.now() + WAIT_LIMIT_MS;
    while (!tryLock(descriptor)) {
      if (Date.now() > deadline) throw new AgentError("busy", `Another process holds ${path}.`, { retryable: true });
      await Bun.sleep(2 + Math.random() * 8);
    }
    return await work();
  } finally {
    closeSync(descriptor);
  }
}
