/** Walks a tree as git sees it: hidden files included, ignored ones left out, links not followed. It needs no git. */
import { existsSync, type Dirent } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Settings } from "../config/settings.ts";
import { entriesIn, readSmallText } from "../system/files.ts";
import { expandHome, isInside, repositoryRoot } from "../system/paths.ts";
import { IgnoreRules } from "./ignore.ts";
import { Pacer } from "./pacer.ts";

export type Surroundings = Pick<Settings, "cwd" | "dirs">;

/** One directory. Its entries are names, in order. */
export interface Listing {
  /** From the root of the walk: empty, or ending in a slash. */
  prefix: string;
  files: string[];
  links: string[];
  /** The walk enters those that are still here when it is resumed. */
  directories: string[];
  ignored: string[];
  /** False if it could not be listed. */
  readable: boolean;
}

/** A directory's entries, and all that decided which of them count. */
export interface Contents extends Omit<Listing, "prefix"> {
  isRepository: boolean;
  hasRules: boolean;
  digest: string;
  ownData: string;
}

/** Calls `list` once, with its earlier result if the directory has not changed. Nobody may then change those arrays. */
export type Lister = (directory: string, list: (kept?: Contents) => Contents) => Contents;

export const REPOSITORY_DATA = new Set([".git", ".hg", ".svn", ".jj"]);
/** Later ones take precedence. */
export const IGNORE_FILES = [".gitignore", ".ignore"];
const MAX_IGNORE_FILE_BYTES = 4_000_000;

const withSlash = (directory: string): string => (directory.endsWith("/") ? directory : `${directory}/`);

const textOf = (path: string): string => readSmallText(path, MAX_IGNORE_FILE_BYTES);

/** A repository's own excludes and the user's. Rules from outside a repository do not reach into it. */
function repositoryRules(top: string, { dirs }: Surroundings): IgnoreRules {
  const pointer = /^gitdir: (.+)/.exec(textOf(join(top, ".git")))?.[1] ?? ".git";
  const gitDirectory = resolve(top, pointer, textOf(resolve(top, pointer, "commondir")).trim());
  const userDirectory = join(dirname(dirs.config), "git");
  const configs = [join(gitDirectory, "config"), join(dirs.home, ".gitconfig"), join(userDirectory, "config")];
  const named = /^\s*excludesfile\s*=\s*"?([^"\r\n#;]+)/im.exec(configs.map(textOf).join("\n"))?.[1]?.trim();
  const global = named ? resolve(top, expandHome(named, dirs.home)) : join(userDirectory, "ignore");
  return new IgnoreRules(top, `${textOf(global)}\n${textOf(join(gitDirectory, "info/exclude"))}`);
}

function withOwnRules(directory: string, outer: IgnoreRules): IgnoreRules {
  return new IgnoreRules(directory, IGNORE_FILES.map((name) => textOf(directory + name)).join("\n"), outer);
}

/** The rules that reach `root` from above; undefined if they ignore it. */
export function inheritedRules(root: string, surroundings: Surroundings): IgnoreRules | undefined {
  const repository = repositoryRoot(root);
  let directory = withSlash(repository === root && isInside(surroundings.cwd, root) ? surroundings.cwd : repository);
  let rules = repositoryRules(directory, surroundings);
  for (const name of relative(directory, root).split("/").filter(Boolean)) {
    rules = withOwnRules(directory, rules);
    if (rules.ignores(directory, name, true)) return undefined;
    directory += `${name}/`;
  }
  return rules;
}

/** Whether a file, or a folder on the way to it, is ignored. */
export function isIgnored(file: string, surroundings: Surroundings): boolean {
  const directory = withSlash(dirname(file));
  const rules = inheritedRules(dirname(file), surroundings);
  return !rules || withOwnRules(directory, rules).ignores(directory, basename(file), false);
}

export type IgnoreTest = (path: string, isDirectory: boolean) => boolean;

/** `isIgnored` for many paths: it reads each directory's rules once, and so does not see later changes to them. */
export function ignoreTest(surroundings: Surroundings): IgnoreTest {
  const known = new Map<string, IgnoreRules | undefined>();
  const rulesIn = (directory: string): IgnoreRules | undefined =>
    known.getOrInsertComputed(directory, () => {
      const parent = dirname(directory);
      const nested = parent !== directory && known.has(parent) && !existsSync(join(directory, ".git"));
      if (nested && test(directory, true)) return undefined;
      const outer = nested ? known.get(parent) : inheritedRules(directory, surroundings);
      return outer && withOwnRules(withSlash(directory), outer);
    });
  const test: IgnoreTest = (path, isDirectory) =>
    rulesIn(dirname(path))?.ignores(withSlash(dirname(path)), basename(path), isDirectory) ?? true;
  return test;
}

/** Whether a directory is ignored by way of all that it holds, as with `scripts/*` or a `*` in its own ignore file. */
export function ignoresContents(directory: string, surroundings: Surroundings): boolean {
  const path = withSlash(directory);
  const rules = withOwnRules(path, inheritedRules(directory, surroundings) ?? new IgnoreRules(path, ""));
  // Only a rule for every name matches this one.
  return rules.ignores(path, "\u0001", false);
}

function sortOut(directory: string, entries: Dirent[] | undefined, rules: IgnoreRules | undefined, ownData: string) {
  const sorted: Omit<Listing, "prefix"> = { files: [], links: [], directories: [], ignored: [], readable: !!entries };
  for (const entry of entries ?? []) {
    const { name } = entry;
    const isDirectory = entry.isDirectory();
    if (name[0] === "." && REPOSITORY_DATA.has(name)) continue;
    if (isDirectory && `${directory}${name}/` === ownData) continue;
    if (rules?.ignores(directory, name, isDirectory)) sorted.ignored.push(name);
    else if (isDirectory) sorted.directories.push(name);
    else if (entry.isFile()) sorted.files.push(name);
    else if (entry.isSymbolicLink()) sorted.links.push(name);
  }
  for (const names of [sorted.files, sorted.links, sorted.directories]) names.sort();
  return sorted;
}

/** Depth first. `root` is an absolute directory. With `everything`, no ignore rule counts. */
export function* walk(
  root: string,
  surroundings: Surroundings,
  everything = false,
  lister: Lister = (_, list) => list(),
): Generator<Listing> {
  const [base, ownData] = [withSlash(root), withSlash(surroundings.dirs.data)];
  // A root that is ignored was asked for by name, so then no rule from above counts.
  const pending = [{ prefix: "", rules: inheritedRules(root, surroundings) ?? new IgnoreRules(base, "") }];
  let [directory, rules] = [base, pending[0]!.rules];
  const list = (kept?: Contents): Contents => {
    const entries = kept ? undefined : entriesIn(directory);
    const isRepository = kept?.isRepository ?? !!entries?.some(({ name }) => name === ".git");
    const hasRules = kept?.hasRules ?? !!entries?.some(({ name }) => IGNORE_FILES.includes(name));
    if (isRepository) rules = repositoryRules(directory, surroundings);
    if (hasRules) rules = withOwnRules(directory, rules);
    const digest = everything ? "" : rules.digest;
    if (kept?.digest === digest && kept.ownData === ownData) return kept;
    const sorted = sortOut(directory, kept ? entriesIn(directory) : entries, everything ? undefined : rules, ownData);
    return Object.assign(sorted, { isRepository, hasRules, digest, ownData });
  };
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { prefix } = next;
    directory = base + prefix;
    rules = next.rules;
    const { files, links, directories, ignored, readable } = lister(directory, list);
    const listing: Listing = { prefix, files, links, directories, ignored, readable };
    yield listing;
    for (let at = listing.directories.length - 1; at >= 0; at--)
      pending.push({ prefix: `${prefix}${listing.directories[at]}/`, rules });
  }
}

export interface ListOptions {
  signal?: AbortSignal;
  /** The walk stops after this many. */
  limit?: number;
  /** Lists symbolic links too. */
  links?: boolean;
}

/** The files under `root`, as paths relative to it. It lets other work run meanwhile. */
export async function listFiles(
  root: string,
  surroundings: Surroundings,
  { signal, limit = Infinity, links }: ListOptions = {},
): Promise<string[]> {
  const paths: string[] = [];
  const pacer = new Pacer(signal);
  for (const listing of walk(root, surroundings)) {
    for (const name of links ? listing.files.concat(listing.links) : listing.files) paths.push(listing.prefix + name);
    if (paths.length >= limit) return paths.slice(0, limit);
    if (pacer.due) await pacer.yield();
  }
  return paths;
}
