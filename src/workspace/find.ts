/** Files by the pattern of their paths. */
import { statSync } from "node:fs";
import { join, relative } from "node:path";
import { ListingCache } from "./listing-cache.ts";
import { globOfType } from "./file-types.ts";
import { Pacer } from "./pacer.ts";
import { missing } from "./read-file.ts";
import type { Scope } from "./scope.ts";
import { isFolder, Skipped } from "./skipped.ts";
import { ignoresContents, walk } from "./walk.ts";
import type { Searcher, Workspace } from "./workspace.ts";

/** Characters that a search collects before it stops. */
export const MAX_FOUND = 1_000_000;
export const STOPPED_EARLY = "[There are more. Narrow the search.]";

/** One for all sessions, which bounds its memory. Each use checks the directory itself. */
const LISTINGS = new ListingCache();

export interface Found {
  lines: string[];
  /** What the model should know about the lines, such as what was left out. */
  notes: string[];
}

/** `nothing` stands in for the lines if there are none. */
export function foundText({ lines, notes }: Found, nothing: string): string {
  return [...(lines.length > 0 ? lines : [nothing]), ...notes].join("\n");
}

function anyGlob(patterns: readonly string[], ignoreCase = false): (path: string) => boolean {
  if (patterns.includes("**")) return () => true;
  const globs = patterns.map((typed) => {
    const pattern = ignoreCase ? typed.toLowerCase() : typed;
    // Most paths fail on the plain text at the end, which costs far less than the match.
    return {
      glob: new Bun.Glob(pattern),
      ending: /^!|[[{\\]/.test(pattern) ? "" : /[\w.-]*$/.exec(pattern.slice(-64))![0],
    };
  });
  return (typed) => {
    const path = ignoreCase ? typed.toLowerCase() : typed;
    for (const { glob, ending } of globs) if (path.endsWith(ending) && glob.match(path)) return true;
    return false;
  };
}

/** An exclusion may be written from the root of the search, from the path that was given or from the project. */
function exclusion({ root, base = root, exclude = [], ignoreCase }: Scope, cwd: string): (path: string) => boolean {
  if (exclude.length === 0) return () => false;
  const matches = anyGlob(exclude, ignoreCase);
  const prefixes = [...new Set(["", relative(base, root), relative(cwd, root), root])];
  const anchored = anyGlob(
    exclude.filter((pattern) => !/^\*\*\/[^/]*$/.test(pattern)),
    ignoreCase,
  );
  return (path) => matches(path) || prefixes.some((prefix) => prefix !== "" && anchored(`${prefix}/${path}`));
}

/** The absolute paths in scope, a directory at a time. */
export function* pathsIn(
  scope: Scope,
  workspace: Workspace,
  skipped: Skipped,
  withLinks: boolean,
): Generator<string[]> {
  const { root, include, type, ignoreCase } = scope;
  const { cwd, settings } = workspace;
  const ofType = anyGlob([type ? globOfType(type) : "**"]);
  const stats = statSync(root, { throwIfNoEntry: false });
  if (!stats) throw missing(workspace, root);
  if (!stats.isDirectory()) {
    if (stats.isFile()) yield [root];
    return;
  }
  const [included, excluded] = [anyGlob(include, ignoreCase), exclusion(scope, cwd)];
  const deepest = Math.max(
    ...include.map((pattern) => (/\*\*|^!/.test(pattern) ? Infinity : pattern.split("/").length)),
  );
  const everything = scope.noIgnore || (root !== cwd && ignoresContents(root, settings));
  const top = join(root, "/");
  for (const listing of walk(root, settings, everything, LISTINGS.listerFor(root))) {
    const { prefix, files, links, ignored } = listing;
    const directory = top + prefix;
    const descends = deepest === Infinity || prefix.split("/").length < deepest;
    const enters = (name: string): boolean => descends && !excluded(prefix + name);
    const takes = (name: string): boolean => included(prefix + name) && ofType(name) && !excluded(prefix + name);
    listing.directories = listing.directories.filter(enters);
    for (const name of ignored)
      if (takes(name) || (enters(name) && isFolder(directory + name))) skipped.add("ignored", directory + name);
    for (const name of links)
      if (isFolder(directory + name) ? enters(name) : !withLinks && takes(name)) skipped.add("link", directory + name);
    const paths: string[] = [];
    for (const name of withLinks && links.length > 0 ? files.concat(links) : files)
      if (takes(name)) paths.push(directory + name);
    yield paths;
  }
}

/** A `limit` of 0 is none. */
export async function findFiles(scope: Scope, limit: number, searcher: Searcher): Promise<Found> {
  const { workspace, signal, permit } = searcher;
  const [pacer, skipped] = [new Pacer(signal), new Skipped(scope.root, searcher)];
  const lines: string[] = [];
  let length = 0;
  for (const paths of pathsIn(scope, workspace, skipped, true)) {
    for (const path of paths) {
      if (!permit.readable(path)) continue;
      if (length > MAX_FOUND || (limit > 0 && lines.length === limit)) return { lines, notes: [STOPPED_EARLY] };
      lines.push(workspace.show(path));
      length += lines.at(-1)!.length + 1;
    }
    if (pacer.due) await pacer.yield();
  }
  return { lines, notes: skipped.notes(lines.length) };
}
