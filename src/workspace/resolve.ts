import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { realPath } from "../policy/places.ts";
import { namesIn } from "../system/files.ts";
import { expandHome } from "../system/paths.ts";
import { statsOf } from "../system/status.ts";

/** The same for names that differ only in how an accent, a space or an apostrophe is encoded. */
const look = (name: string): string => name.normalize("NFKC").replace(/[\u2018\u2019]/g, "'");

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
  return existingSpelling(resolve(cwd, expandHome(typed, home)));
}

/** Where writing to `path` would land, whether or not anything is there yet. */
export function realTarget(path: string): string {
  const target = realPath(path);
  if (statsOf(target)?.isSymbolicLink() && !existsSync(target)) throw new Error(`${path} is a loop of links.`);
  return target;
}
