import { existsSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

import { trueSpelling } from "../system/paths.ts";
import { statsOf } from "../system/status.ts";

const MOST_LINKS = 40;

/** The same for names that differ only in how an accent, a space or an apostrophe is encoded. */
const look = (name: string): string => name.normalize("NFKC").replace(/[\u2018\u2019]/g, "'");

/** Empty if the directory cannot be listed. */
export function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    return [];
  }
}

function existingSpelling(path: string): string {
  if (existsSync(path) || path === dirname(path)) return path;
  const [directory, name] = [existingSpelling(dirname(path)), basename(path)];
  const wanted = look(name);
  const alike = namesIn(directory).filter((candidate) => look(candidate) === wanted);
  return join(directory, alike.length === 1 ? alike[0]! : name);
}

/** A path that exists is taken literally. Otherwise it may begin with `~`, or look like exactly one that does. */
export function resolvePath(cwd: string, home: string, typed: string): string {
  const literal = resolve(cwd, typed);
  if (existsSync(literal)) return literal;
  return existingSpelling(/^~(?:\/|$)/.test(typed) ? join(home, typed.slice(1)) : literal);
}

/** Where writing to `path` would land, whether or not anything is there yet. */
export function realTarget(path: string, links = 0): string {
  if (existsSync(path)) return trueSpelling(realpathSync(path));
  if (links > MOST_LINKS) throw new Error(`${path} is a loop of links.`);
  const directory = realTarget(dirname(path), links);
  const target = join(directory, basename(path));
  const dangling = statsOf(target)?.isSymbolicLink();
  return dangling ? realTarget(resolve(directory, readlinkSync(target)), links + 1) : target;
}
