/** Parses TOML, and finds where in the text a key is set. */
import { parse, TomlError } from "smol-toml";
import { AgentError } from "../protocol/failure.ts";
import { isObject, type Json, type JsonObject } from "../protocol/json.ts";

export type KeyPath = readonly (string | number)[];

export function parseToml(text: string, file: string): JsonObject {
  try {
    return parse(text) as JsonObject;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const cause = text.includes("\0") ? "the file is UTF-16; save it as UTF-8" : error.message.split("\n")[0];
    throw new AgentError("config", `${file}:${error.line}:${error.column}: ${cause}`);
  }
}

export function tryParseToml(text: string): JsonObject | undefined {
  try {
    return parse(text) as JsonObject;
  } catch {
    return undefined;
  }
}

export function valueAt(root: Json | undefined, path: KeyPath): Json | undefined {
  let value = root;
  for (const key of path) {
    if (Array.isArray(value)) value = value[Number(key)];
    else value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}

/** `{a: {b: value}}` for the path `a.b`. */
export function nest(path: readonly string[], value: Json): JsonObject {
  return path.reduceRight<Json>((inner, key) => ({ [key]: inner }), value) as JsonObject;
}

export function startsWith(path: KeyPath, prefix: KeyPath): boolean {
  return prefix.every((key, index) => path[index] === key);
}

/** A `[header]`, or a `key = value` under `table`. It spans the lines from `start` to before `end`, counted from 0. */
export interface Statement {
  start: number;
  end: number;
  table: KeyPath;
  /** What it sets; absent for a header. */
  values?: JsonObject;
}

/** A header's path, with the index of the current element after each array of tables on it. */
function headerPath(header: JsonObject, lengths: Map<string, number>): KeyPath {
  const path: (string | number)[] = [];
  let node: Json | undefined = header;
  while (isObject(node) && Object.keys(node).length > 0) {
    const key: string = Object.keys(node)[0]!;
    path.push(key);
    node = node[key];
    const name = JSON.stringify(path);
    if (Array.isArray(node)) lengths.set(name, (lengths.get(name) ?? 0) + 1);
    const length = lengths.get(name);
    if (length) path.push(length - 1);
  }
  return path;
}

/** Splits valid TOML into statements: each is the shortest run of lines that parses alone. */
export function statements(lines: readonly string[]): Statement[] {
  const found: Statement[] = [];
  const arrayLengths = new Map<string, number>();
  let table: KeyPath = [];
  let start = 0;
  for (let end = 1; end <= lines.length; end++) {
    const values = tryParseToml(`${lines.slice(start, end).join("\n")}\n`);
    if (!values) continue;
    if (lines[start]!.trimStart().startsWith("[")) {
      table = headerPath(values, arrayLengths);
      found.push({ start, end, table });
    } else if (Object.keys(values).length > 0) found.push({ start, end, table, values });
    start = end;
  }
  return found;
}

export function sets({ table, values }: Statement, path: KeyPath): boolean {
  if (!values) return startsWith(table, path);
  return startsWith(path, table) && valueAt(values, path.slice(table.length)) !== undefined;
}

/** The line, from 1, that sets `path`, or else the nearest table around it. */
export function lineOf(text: string, path: KeyPath): number {
  const all = statements(text.split("\n"));
  for (let depth = path.length; depth > 0; depth--) {
    const statement = all.find((candidate) => sets(candidate, path.slice(0, depth)));
    if (statement) return statement.start + 1;
  }
  return 1;
}
