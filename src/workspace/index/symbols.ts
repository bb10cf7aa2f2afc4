/** Definitions, uses and calls, matched by name. Without types, which definition a use means is a guess. */
import { oneLine } from "../../system/text.ts";
import { countLines } from "../lines.ts";
import { languageOf, related } from "./languages.ts";
import { findWord, type Definition } from "./outline.ts";
import { byRelevance, closeness, folderOf, isPeripheral } from "./paths.ts";
import type { Source } from "./source.ts";
import { ROLE, termOf } from "./terms.ts";
import type { View } from "./view.ts";

/** Characters of source that one look-up reads. */
const READING = { definitions: 1_000_000, uses: 1_500_000, callee: 100_000 };
const MOST_CALLEES = 40;
const CALL_AFTER = /(?:::)?(?:<[^<>()\n]{0,80}>)?!? ?\(/y;
const CALL = /(?<![\w$])(?:([\w$]*)(?:\.|->|::))?([A-Za-z_$][\w$]*)(?:::)?(?:<[^<>()\n]{0,80}>)?!? ?\(/g;
const NOT_A_CALL =
  /^(?:if|for|while|switch|catch|return|sizeof|function|func|fn|match|and|or|not|in|async|await|typeof)$/;
/** Methods of the standard libraries, which a project's own of the same name would be mistaken for. */
const COMMON_METHOD =
  /^(?:get|set|has|add|push|pop|map|filter|find|join|split|append|len|size|clone|new|from|into|next|iter|keys|values|items|test|match|replace|includes|contains|remove|insert|unwrap|is_?[eE]mpty|to_?[sS]tring|equals|format|String|Error)$/;
const CALLABLE = /^(?:function|method|macro|class|struct|variable|declaration)$/;

export interface Located {
  source: Source;
  definition: Definition;
}

export interface Use {
  source: Source;
  line: number;
  call: boolean;
  inside: Definition | undefined;
}

export const qualifiedName = ({ owner, name }: Definition): string => (owner ? `${owner}.${name}` : name);
export const placeOf = ({ source, definition }: Located): string => `${source.path}:${definition.line}`;
export const describe = (found: Located): string =>
  `${placeOf(found)} ${found.definition.kind} ${qualifiedName(found.definition)}`;

export function describeUse({ source, line, inside }: Use): string {
  const where = inside ? ` in ${qualifiedName(inside)}` : "";
  return `${source.path}:${line}${where}: ${oneLine(source.lines[line - 1] ?? "", 120)}`;
}

/** Lower is likelier to be what a name means. */
function unlikeliness({ source, definition: { kind, local, owner, name } }: Located): number {
  const secondary = /^(?:declaration|field|module|namespace)$/.test(kind) || name === owner;
  return (isPeripheral(source.path) ? 4 : 0) + (local ? 3 : 0) + (secondary ? 2 : 0) + (kind === "method" ? 1 : 0);
}

const folded = (name: string): string => name.toLowerCase().replaceAll("_", "");

/** The definitions of `name`, `Owner.name` or `module::name`, likeliest first; those under `within` if it has any. */
export function findDefinitions(view: View, typed: string, within = ""): { found: Located[]; unread: number } {
  const parts = typed
    .trim()
    .replace(/\(.*\)$|!$/, (text) => (typed.includes("operator") ? text : ""))
    .split(/::|\.|#|->/);
  const name = parts.pop()!;
  const owner = parts.at(-1);
  const defining = termOf(ROLE.defines, name);
  const all = view.holding(defining);
  const under = all.filter((path) => path.startsWith(within));
  const owning = new Set(owner ? view.holding(defining, termOf(ROLE.mentions, owner)) : []);
  const paths = byRelevance(under.length > 0 ? under : all, within);
  const ordered = [
    ...new Set([...paths.filter((path) => owning.has(path) || (owner && path.includes(owner))), ...paths]),
  ];
  const { sources, unread } = view.openMany(ordered, READING.definitions);
  let found = sources.flatMap((source) =>
    source.outline.definitions
      .filter((one) => one.name === name || (one.name.length < name.length * 2 && folded(one.name) === folded(name)))
      .map((definition) => ({ source, definition })),
  );
  const narrow = (wanted: (one: Located) => boolean): void =>
    void (found = found.some(wanted) ? found.filter(wanted) : found);
  narrow(({ definition }) => definition.name === name);
  if (owner) narrow(({ definition }) => definition.owner === owner);
  if (owner) narrow(({ source }) => source.path.includes(owner));
  return { found: found.sort((a, b) => unlikeliness(a) - unlikeliness(b)), unread };
}

/** Whether other files cannot see it. */
function isPrivate({ source, definition }: Located): boolean {
  if (definition.local) return definition.kind !== "method";
  const staticInC = /\.(?:c|cc|cpp|cxx)$/.test(source.path) && !definition.owner;
  return (
    staticInC && /\bstatic\b[^;{}]*$/.test(source.outline.code.slice(Math.max(0, definition.at - 120), definition.at))
  );
}

function usesIn(source: Source, name: string): Use[] {
  if (findWord(source.text, name, 0) < 0) return [];
  const { code, definitions } = source.outline;
  const defined = new Set(definitions.filter((one) => one.name === name).map(({ at }) => at));
  const uses: Use[] = [];
  let [line, counted] = [1, 0];
  for (let at = findWord(code, name, 0); at >= 0; at = findWord(code, name, at + 1)) {
    line += countLines(code.slice(counted, at));
    counted = at;
    if (defined.has(at) || uses.at(-1)?.line === line) continue;
    CALL_AFTER.lastIndex = at + name.length;
    uses.push({ source, line, call: CALL_AFTER.test(code) || code[at - 1] === "<", inside: source.enclosing(at) });
  }
  return uses;
}

/** Where a definition's name is used in code, the nearest first. A file with its own definition means that one. */
export function findUses(view: View, target: Located, reading = READING.uses): { uses: Use[]; unread: number } {
  const { source: home, definition } = target;
  const { name, kind } = definition;
  const mentioning = isPrivate(target) ? [home.path] : view.holding(termOf(ROLE.mentions, name));
  const paths = mentioning.filter((path) => related(languageOf(path), home.language));
  const { sources, unread } = view.openMany(byRelevance(paths, home.path), reading);
  const shadows = (one: Definition): boolean => one.name === name && one.kind === kind && kind !== "method";
  const uses = sources.flatMap((source) => {
    const found = usesIn(source, name);
    return found.length > 0 && source !== home && source.outline.definitions.some(shadows) ? [] : found;
  });
  return { uses, unread };
}

export interface Callee extends Located {
  /** Other definitions have the same name. */
  ambiguous: boolean;
}

function resolveCall(view: View, caller: Located, name: string, receiver: string | undefined): Callee | undefined {
  const {
    source: from,
    definition: { owner },
  } = caller;
  const onItself = receiver === undefined || /^(?:this|self|Self|cls)$/.test(receiver);
  const paths = view.holding(termOf(ROLE.defines, name)).filter((path) => related(languageOf(path), from.language));
  const imported = paths.length > 1 ? view.imports.of(from) : new Set<string>();
  const nearness = (path: string): number =>
    (receiver && path.toLowerCase().includes(`/${receiver.toLowerCase()}`) ? 200 : 0) +
    (path === from.path ? 100 : imported.has(path) ? 50 : folderOf(path) === folderOf(from.path) ? 40 : 0) +
    closeness(path, from.path) -
    (isPeripheral(path) ? 20 : 0);
  const near = paths.map((path) => ({ path, score: nearness(path) })).sort((a, b) => b.score - a.score);
  const { sources, unread } = view.openMany(
    near.map(({ path }) => path),
    READING.callee,
  );
  const fits = ({ source, definition }: Located): boolean => {
    if (definition.name !== name || !CALLABLE.test(definition.kind)) return false;
    if (
      source !== from &&
      (isPrivate({ source, definition }) || (isPeripheral(source.path) && !isPeripheral(from.path) && unread > 0))
    )
      return false;
    if (receiver === undefined) return definition.kind !== "method" || from.language.implicitThis === true;
    return onItself || definition.owner === receiver || !COMMON_METHOD.test(name);
  };
  const found = sources.flatMap((source) =>
    source.outline.definitions.map((definition) => ({ source, definition })).filter(fits),
  );
  const bodies = found.filter(({ definition }) => definition.kind !== "declaration");
  const owned = bodies.find(
    ({ definition }) => definition.owner === (onItself ? owner : receiver) && definition.owner !== "",
  );
  const best = owned ?? bodies[0] ?? found[0];
  const sure =
    owned !== undefined || (onItself && best?.source === from) || (bodies.length <= 1 && unread === 0 && onItself);
  return best && { ...best, ambiguous: !sure };
}

/** What a definition calls in the project, in the order of the calls. */
export function findCallees(view: View, caller: Located): Callee[] {
  const { source, definition } = caller;
  const { code, definitions } = source.outline;
  const defined = new Set(definitions.map(({ at }) => at));
  const calls = new Map<string, { name: string; receiver: string | undefined }>();
  for (const { 0: text, 1: receiver, 2: name = "", index } of code
    .slice(definition.at, definition.end)
    .matchAll(CALL)) {
    if (calls.size >= MOST_CALLEES) break;
    if (NOT_A_CALL.test(name) || defined.has(definition.at + index + text.lastIndexOf(name))) continue;
    calls.set(`${receiver}.${name}`, { name, receiver });
  }
  const callees = [...calls.values()].flatMap(({ name, receiver }) => resolveCall(view, caller, name, receiver) ?? []);
  return [...new Map(callees.map((callee) => [callee.definition, callee])).values()];
}
