/** What is kept about a project, outside it. */
import type { Settings } from "../config/settings.ts";
import { AgentError } from "../protocol/failure.ts";
import { isObject } from "../protocol/json.ts";
import { parseJson } from "../system/conform.ts";
import { readText, writeAtomically } from "../system/files.ts";
import { projectKey } from "../system/paths.ts";

const VERSION = 1;

export function projectDataPath({ dirs, root }: Settings, name: string): string {
  return `${dirs.data}/knowledge/${projectKey(root)}/${name}`;
}

export function readItems<Item>(path: string): Item[] {
  const text = readText(path);
  if (text === undefined) return [];
  const stored = parseJson(text);
  if (isObject(stored) && stored.version === VERSION && Array.isArray(stored.items)) return stored.items as Item[];
  throw new AgentError("storage", `${path} is damaged, or from a newer version.`);
}

/** Saves what `change` does to the list. Changes by several processes at once all survive. */
export async function changeItems<Item, Result>(path: string, change: (items: Item[]) => Result): Promise<Result> {
  const { withLock } = await import("../system/lock.ts");
  return withLock(`${path}.lock`, () => {
    const items = readItems<Item>(path);
    const result = change(items);
    writeAtomically(path, JSON.stringify({ version: VERSION, items }));
    return result;
  });
}
