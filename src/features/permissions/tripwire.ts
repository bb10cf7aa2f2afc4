/** Landlock cannot keep single files of a writable project read-only, so changes to them are taken back afterwards. */
import { mkdirSync, readdirSync, readFileSync, readlinkSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { realPath } from "../../policy/places.ts";
import { statsOf } from "../../system/status.ts";

interface State {
  mode: number;
  content: Buffer;
  isLink: boolean;
}

/** Git writes these for `git init`, `remote add` and `checkout -b`. None of them names a program. */
const PLAIN_GIT_CONFIG =
  /^\s*(?:\[(?:core|user|remote|branch)(?: "[^"\\]*")?\]|(?:repositoryformatversion|filemode|logallrefupdates|ignorecase|precomposeunicode|name|email|fetch|merge|remote|rebase) = [^\\]*|bare = false|url = (?:https:\/\/|git@)[^\\\s]*|)$/;

const HOOKS_PATH = /^\s*hookspath = [^\\]*$/i;

export interface TakenBack {
  path: string;
  /** The change did no more than set up git hooks. */
  hooks: boolean;
}

function capture(paths: readonly string[]): Map<string, State> {
  const states = new Map<string, State>();
  const files = paths.flatMap((path) =>
    path.endsWith("hooks") && statsOf(path)?.isDirectory() ? readdirSync(path).map((name) => join(path, name)) : [path],
  );
  for (const path of files.filter((file) => !/\.(?:sample|rejected)$/.test(file))) {
    const entry = statsOf(path);
    const isLink = entry?.isSymbolicLink() ?? false;
    if (!entry || !(isLink || entry.isFile())) continue;
    states.set(path, { mode: entry.mode, isLink, content: isLink ? readlinkSync(path, "buffer") : readFileSync(path) });
  }
  return states;
}

function isHarmless(path: string, before: State | undefined, after: State | undefined, aside?: RegExp): boolean {
  if (before && after && before.mode === after.mode && before.content.equals(after.content)) return true;
  if (!path.endsWith("/config") || !after || after.isLink) return false;
  const risky = (state?: State): string =>
    (state?.content.toString().split("\n") ?? [])
      .filter((line) => !PLAIN_GIT_CONFIG.test(line) && !aside?.test(line))
      .join("\n");
  return risky(before) === risky(after);
}

/** Notes how `paths` stand. What it returns restores them, keeps each new version as `NAME.rejected`, and lists them. */
export function tripwire(paths: readonly string[]): () => TakenBack[] {
  const before = capture(paths);
  const parents = new Map([...before.keys()].map((path) => [path, realPath(dirname(path))]));
  return () => {
    const after = capture(paths);
    const all = [...new Set([...after.keys(), ...before.keys()])];
    const changed = all.filter((path) => !isHarmless(path, before.get(path), after.get(path)));
    for (const path of changed) if (statsOf(path)) renameSync(path, `${path}.rejected`);
    for (const path of changed) {
      const old = before.get(path);
      // This runs outside the sandbox, so it must not follow a link that was put in the way.
      if (!old || realPath(dirname(path)) !== parents.get(path)) continue;
      mkdirSync(dirname(path), { recursive: true });
      if (old.isLink) symlinkSync(old.content, path);
      else writeFileSync(path, old.content, { mode: old.mode, flag: "wx" });
    }
    return changed.map((path) => ({
      path,
      hooks: dirname(path).endsWith("/hooks") || isHarmless(path, before.get(path), after.get(path), HOOKS_PATH),
    }));
  };
}
