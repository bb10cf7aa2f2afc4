import * as fs from "node:fs";
import { dirname } from "node:path";
import { AgentError } from "../protocol/failure.ts";
import { replaceFile } from "./replace-file.ts";
import { readEntry, sameEntry, statOf, type FileEntry } from "./tree-copy.ts";

/** `before` is what the project holds, and `after` what it should. Undefined means no file. */
export interface Change {
  path: string;
  before: FileEntry | undefined;
  after: FileEntry | undefined;
}

/** As git does, so that a file can take a folder's place. */
function removeEmptyFolders(folder: string, keep: string): void {
  for (let at = folder; at !== keep && statOf(at) && fs.readdirSync(at).length === 0; at = dirname(at))
    fs.rmdirSync(at);
}

function put(cwd: string, path: string, from: FileEntry | undefined, to: FileEntry | undefined): void {
  if (from && (!to || from.link || to.link)) fs.rmSync(path, { force: true });
  if (!to) return removeEmptyFolders(dirname(path), cwd);
  fs.mkdirSync(dirname(path), { recursive: true });
  if (to.link) return fs.symlinkSync(to.bytes, path);
  replaceFile(path, to.bytes);
  if (from?.mode !== to.mode) fs.chmodSync(path, to.mode);
}

/** Makes all the changes or none. It refuses if a file is no longer as it was when they were worked out. */
export function applyChanges(cwd: string, changes: readonly Change[]): void {
  const stale = changes.find(({ path, before }) => !sameEntry(before, readEntry(path)));
  if (stale) throw new AgentError("busy", `${stale.path} changed just now, so nothing was applied.`);
  const begun: Change[] = [];
  try {
    // Removals go first, since a folder may take the place of a file.
    for (const change of changes.toSorted((a, b) => Number(!!a.after) - Number(!!b.after))) {
      begun.push(change);
      put(cwd, change.path, change.before, change.after);
    }
  } catch (error) {
    for (const { path, before } of begun.reverse()) {
      const now = readEntry(path);
      if (!sameEntry(now, before)) put(cwd, path, now, before);
    }
    throw error;
  }
}
