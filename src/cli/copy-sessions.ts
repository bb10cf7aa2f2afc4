import { existsSync } from "node:fs";
import { AgentError, messageOf } from "../protocol/failure.ts";
import { copyStrand } from "../strand/copy.ts";
import { openStoreAt, storeAddress } from "../strand/open-store.ts";
import type { Store } from "../strand/store.ts";
import { resolveId } from "../strand/tree.ts";
import { print, warn } from "../system/output.ts";
import { plural } from "../system/text.ts";
import { flagValue, type Invocation } from "./command.ts";
import { settingsOf } from "./settings.ts";

/** The named strands and those of their child agents or, with no names, every strand. The oldest come first. */
async function chosenIds(store: Store, { args, cwd }: Invocation): Promise<string[]> {
  const all = (await store.list({ children: true })).reverse().map(({ id }) => id);
  if (args.length === 0) return all;
  const chosen = new Set(await Promise.all(args.map((reference) => resolveId(store, reference, cwd))));
  const roots = new Set((await store.list({})).map(({ id }) => id));
  const parents = new Map<string, string | undefined>();
  for (const id of all) if (!roots.has(id)) parents.set(id, (await store.read(id)).header.parent);
  for (const parent of chosen) for (const [id, itsParent] of parents) if (itsParent === parent) chosen.add(id);
  return all.filter((id) => chosen.has(id));
}

async function copyAll(from: Store, to: Store, invocation: Invocation): Promise<number> {
  const ids = await chosenIds(from, invocation);
  let [entries, failures] = [0, 0];
  for (const id of ids) {
    try {
      entries += await copyStrand(from, to, id);
    } catch (error) {
      failures++;
      await warn(`Did not copy ${id}: ${messageOf(error)}`);
    }
  }
  await print(`Copied ${plural(ids.length - failures, "session")}; new entries: ${entries}.`);
  return failures > 0 ? 1 : 0;
}

export async function copySessions(invocation: Invocation): Promise<number> {
  const settings = settingsOf(invocation);
  const source = storeAddress(settings, flagValue(invocation, "from"));
  const destination = storeAddress(settings, flagValue(invocation, "to"));
  if (source.place === destination.place) {
    throw new AgentError("usage", "Name another store with --to or --from: a directory, sqlite:FILE or postgres://…");
  }
  if (source.kind !== "postgres" && !existsSync(source.place)) {
    throw new AgentError("not_found", `There is no store at ${source.place}.`);
  }
  const [from, to] = [await openStoreAt(source), await openStoreAt(destination)];
  return copyAll(from, to, invocation).finally(() => Promise.all([from.close(), to.close()]));
}
