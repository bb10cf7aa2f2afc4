import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { openSession } from "../app/open.ts";
import { renderStrand } from "../strand/export.ts";
import { openStore } from "../strand/open-store.ts";
import type { Store } from "../strand/store.ts";
import { readWhole, resolveId, type WholeStrand } from "../strand/tree.ts";
import { print, printJson, table, warn, writeOut } from "../system/output.ts";
import { flagValue, type Invocation } from "./command.ts";
import { chosenSession, settingsOf } from "./settings.ts";
import { shortId } from "../system/text.ts";

const SHOWN_BY_DEFAULT = 50;

export async function withStore<Result>(
  invocation: Invocation,
  work: (store: Store) => Promise<Result>,
): Promise<Result> {
  const store = await openStore(settingsOf(invocation));
  return work(store).finally(() => store.close());
}

export async function readSession(store: Store, invocation: Invocation, argument?: string): Promise<WholeStrand> {
  return readWhole(store, await resolveId(store, chosenSession(invocation, argument), invocation.cwd));
}

export function localTime(time: number): string {
  const offsetMs = new Date(time).getTimezoneOffset() * 60_000;
  return new Date(time - offsetMs).toISOString().slice(0, 16).replace("T", " ");
}

export async function list(invocation: Invocation): Promise<void> {
  const [all, json] = [invocation.flags.has("all"), invocation.flags.has("json")];
  const limit = Number(flagValue(invocation, "limit") ?? (json ? Infinity : SHOWN_BY_DEFAULT));
  const offset = Number(flagValue(invocation, "offset") ?? 0);
  const query = { cwd: all ? undefined : invocation.cwd, limit: limit + 1, offset };
  const found = await withStore(invocation, (store) => store.list(query));
  const sessions = found.slice(0, limit);
  if (json) return printJson(sessions);
  if (sessions.length === 0)
    return warn(all ? "There are no sessions." : "This project has no sessions. --all lists every project's.");
  const rows = sessions.map(({ id, updated, cwd, title, name }) => [
    shortId(id),
    localTime(updated),
    ...(all ? [cwd] : []),
    name ? `${name}: ${title}` : title,
  ]);
  await print(table(rows));
  if (found.length > limit) await warn(`There are more: pass --offset ${offset + limit}.`);
}

export async function show(invocation: Invocation): Promise<void> {
  // An unsaved copy, so that looking changes nothing and works while the session is in use.
  const options = {
    resume: chosenSession(invocation, invocation.args[0]),
    interactive: false,
    save: false,
    hooks: false,
  };
  const session = await openSession(settingsOf(invocation), options);
  const report = await session.send({ type: "context" }).finally(() => session.close());
  const { id, title, name } = session.strand.header;
  if (invocation.flags.has("json")) return printJson({ id, title, name, model: session.selector, ...report });
  const { used, window, parts, cacheMisses, usage } = report;
  const percent = (part: number, whole: number): string => (whole > 0 ? ` (${Math.round((part / whole) * 100)}%)` : "");
  const rows = [
    ["session", id],
    ...(name ? [["name", name]] : []),
    ["title", title],
    ["model", session.selector ?? "none"],
    ["context", `${used} of ${window || "an unknown number of"} tokens${percent(used, window)}`],
    ...parts.map(({ name, tokens }) => [`  ${name}`, `about ${tokens}`]),
    ["input", `${usage.input} tokens, ${usage.cacheRead} from the cache${percent(usage.cacheRead, usage.input)}`],
    ...cacheMisses.map(({ step, tokens, cause }) => ["  cache miss", `${tokens} tokens at step ${step}: ${cause}`]),
    ["output", `${usage.output} tokens`],
    ...(usage.cost === undefined ? [] : [["cost", `$${usage.cost.toFixed(4)}`]]),
  ];
  await print(table(rows));
}

export async function exportSession(invocation: Invocation): Promise<void> {
  const { cwd, flags } = invocation;
  const file = flagValue(invocation, "output");
  const asked = flagValue(invocation, "format") ?? (flags.has("json") ? "json" : file?.split(".").at(-1));
  const format = asked === "json" || asked === "html" || asked === "atif" ? asked : "markdown";
  const text = await withStore(invocation, async (store) =>
    renderStrand(store, await readSession(store, invocation, invocation.args[0]), format),
  );
  if (file === undefined) await writeOut(text);
  else writeFileSync(resolve(cwd, file), text);
}
