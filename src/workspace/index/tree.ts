/** The project's files. A walk holds for as long as no folder or ignore file changes, which is cheaper to check. */
import { lstatSync } from "node:fs";
import type { Settings } from "../../config/settings.ts";
import { AgentError } from "../../protocol/failure.ts";
import { Pacer } from "../pacer.ts";
import { walk } from "../walk.ts";

const MOST_FILES = 500_000;
/** Left out even where nothing ignores them. */
const INSTALLED = /^(?:node_modules|site-packages|__pycache__)$/;
/** File times come from a coarse clock: a second change this soon may leave them as they are. */
const SETTLING_MS = 30;
/** Ignore rules from outside the project are not watched, so they may be this late. */
const TRUSTED_MS = 300_000;

/** Stands for a file that must be looked at again. */
export const UNSETTLED = 0;

export interface Tree {
  walked: number;
  /** Relative to the project. */
  paths: string[];
  /** The folders and ignore files, each with its stamp. */
  watched: [string, number][];
}

/** A number that changes whenever the file does; undefined if it is gone, or has more than `mostBytes`. */
export function stampOf(file: string, now: number, mostBytes = Infinity): number | undefined {
  try {
    const { ctimeMs, mtimeMs, size } = lstatSync(file);
    if (size > mostBytes) return undefined;
    return ctimeMs > now - SETTLING_MS && ctimeMs < Date.now() + 1 ? UNSETTLED : ctimeMs + mtimeMs + size;
  } catch {
    return undefined;
  }
}

export function isCurrent(root: string, { walked, watched }: Tree): boolean {
  const now = Date.now();
  const unchanged = ([path, stamp]: [string, number]): boolean =>
    stamp !== UNSETTLED && stampOf(`${root}/${path}`, now) === stamp;
  return now - walked < TRUSTED_MS && watched.every(unchanged);
}

export async function readTree(settings: Settings, signal?: AbortSignal): Promise<Tree> {
  const pacer = new Pacer(signal);
  const tree: Tree = { walked: Date.now(), paths: [], watched: [] };
  const watch = (path: string): unknown =>
    tree.watched.push([path, stampOf(`${settings.cwd}/${path}`, tree.walked) ?? UNSETTLED]);
  for (const listing of walk(settings.cwd, settings)) {
    const { prefix, files, ignored } = listing;
    listing.directories = listing.directories.filter((name) => !INSTALLED.test(name));
    watch(prefix);
    for (const name of files.concat(ignored)) if (name.endsWith("ignore")) watch(prefix + name);
    for (const name of files) tree.paths.push(prefix + name);
    if (tree.paths.length > MOST_FILES) {
      throw new AgentError("usage", `There are over ${MOST_FILES} files here. Start in a part of the repository.`);
    }
    if (pacer.due) await pacer.rest();
  }
  return tree;
}
