/** Temporary folders for copies of the project. */
import { closeSync, existsSync, mkdtempSync, openSync, readdirSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { resolveLinks } from "../../system/files.ts";
import { tryLock } from "../../system/lock.ts";
import type { Environment } from "../../system/paths.ts";

const FOLDER_PREFIX = "agent-attempts-";

const removeFolder = (path: string): void => rmSync(path, { recursive: true, force: true, maxRetries: 3 });

/** Removes the folders of runs that were killed with their cleaner: a living one holds its lock. */
function sweep(parent: string): void {
  for (const name of readdirSync(parent).filter((one) => one.startsWith(FOLDER_PREFIX))) {
    try {
      const lock = openSync(join(parent, name, "lock"), "r");
      const abandoned = tryLock(lock);
      closeSync(lock);
      if (abandoned) removeFolder(join(parent, name));
    } catch {
      // It is another user's.
    }
  }
}

/** Removes the folder if we are killed, which ends its input. The commands in it get a moment to be ended first. */
function startCleaner(folder: string): Bun.Subprocess | undefined {
  if (!existsSync("/bin/sh")) return undefined;
  return Bun.spawn(["/bin/sh", "-c", 'read -r line; sleep 2; rm -rf -- "$1"', "sh", folder], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin" },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
}

/** A temporary folder, which goes however the run ends. */
export async function inScratchFolder<Result>(
  env: Environment,
  work: (folder: string) => Promise<Result>,
): Promise<Result> {
  const parent = resolveLinks(env.TMPDIR || tmpdir());
  sweep(parent);
  const folder = mkdtempSync(join(parent, FOLDER_PREFIX));
  // Another run's sweep must not find it before it is held.
  const lock = openSync(join(folder, "lock.new"), "w");
  tryLock(lock);
  renameSync(join(folder, "lock.new"), join(folder, "lock"));
  const cleaner = startCleaner(folder);
  try {
    return await work(folder);
  } finally {
    removeFolder(folder);
    closeSync(lock);
    cleaner?.kill();
  }
}
