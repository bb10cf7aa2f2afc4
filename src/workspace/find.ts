/** Files by the pattern of their paths. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { Pacer } from "./pacer.ts";
import { missing } from "./read-file.ts";
import type { Scope } from "./scope.ts";
import { walk } from "./walk.ts";
import type { Workspace } from "./workspace.ts";

/** Characters that a search collects before it stops. */
export const MOST_FOUND = 1_000_000;
export const STOPPED_EARLY = "[There are more. Narrow the search.]";
export const IGNORED_HINT = "Ignored files are searched only when path names them.";

export interface Searcher {
  workspace: Workspace;
  signal: AbortSignal;
  permit: { readable(path: string): boolean };
}

/** The absolute paths in scope, a directory at a time. */
export function* pathsIn({ root, pattern }: Scope, workspace: Workspace, withLinks: boolean): Generator<string[]> {
  const stats = statSync(root, { throwIfNoEntry: false });
  if (!stats) throw missing(workspace, root);
  if (!stats.isDirectory()) {
    if (stats.isFile()) yield [root];
    return;
  }
  const glob = pattern === "**" ? undefined : new Bun.Glob(pattern);
  const deepest = /\*\*|^!/.test(pattern) ? Infinity : pattern.split("/").length;
  for (const listing of walk(root, workspace.settings)) {
    const { prefix, files, links } = listing;
    if (deepest < Infinity && prefix.split("/").length >= deepest) listing.directories = [];
    const names = withLinks ? files.concat(links) : files;
    const directory = join(root, prefix, "/");
    yield (glob ? names.filter((name) => glob.match(prefix + name)) : names).map((name) => directory + name);
  }
}

export async function findFiles(scope: Scope, { workspace, signal, permit }: Searcher): Promise<string> {
  const pacer = new Pacer(signal);
  let found = "";
  for (const paths of pathsIn(scope, workspace, true)) {
    for (const path of paths) if (permit.readable(path)) found += `${workspace.show(path)}\n`;
    if (found.length > MOST_FOUND) return found + STOPPED_EARLY;
    if (pacer.due) await pacer.rest();
  }
  return found.slice(0, -1) || `No files match. ${IGNORED_HINT}`;
}
