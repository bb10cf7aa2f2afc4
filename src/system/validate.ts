/** The strict check of a value against a whole JSON Schema. It converts nothing: `conform` does that for models. */
import type * as Library from "@cfworker/json-schema";
import { AgentError } from "../protocol/failure.ts";
import { isObject, STRING, type JsonObject, type JsonSchema } from "../protocol/json.ts";
import { isExactNumber } from "./json.ts";
import { clip } from "./text.ts";
import type * as Validator from "./validator.ts";

const MAX_PROBLEMS = 8;
const MAX_PROBLEM_LENGTH = 300;
/** How many references one check may follow: so many, and so many more for each character of the value. */
const REFERENCES = { base: 50_000, perCharacter: 50 };
/** These errors only say that something inside has failed, which has an error of its own. */
const WRAPPERS = /^(?:\$ref|allOf|if|(?:additional|pattern|unevaluated|prefix)?(?:properties|items))$/i;
const MISSING = /^Instance does not have required property "(.*)"\.$/;

type Parts = Record<string, Library.Schema | boolean>;

/** Loaded at first use, but without waiting: a command that is being checked must not be overtaken by the next. */
const library = (): typeof Validator => require("./validator.ts") as typeof Validator;

/** A copy for the validator, which knows neither `undefined` nor exact numbers, and writes to its schemas. */
function plain(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => plain(item ?? null));
  if (!isObject(value)) return isExactNumber(value) ? Number(value) : value;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  // Without a prototype, since the validator would take "constructor" for a field that is there.
  return Object.setPrototypeOf(Object.fromEntries(entries.map(([key, item]) => [key, plain(item)])), null);
}

function compiles(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}

/** At every step the validator also looks up a symbol, which only a schema that names its dialect has. */
let dialectSymbols: symbol[] | undefined;

/** References that each lead to several others take exponential time, so they are counted as they are looked up. */
function counted(parts: Parts, value: unknown): Parts {
  let followed = 0;
  let limit: number | undefined;
  const follow = (address: string): Parts[string] => {
    if (++followed > REFERENCES.base) {
      limit ??= REFERENCES.base + REFERENCES.perCharacter * (JSON.stringify(value)?.length ?? 0);
      if (followed > limit) throw new Error(`one check follows more than ${limit} of its references.`);
    }
    return parts[address]!;
  };
  dialectSymbols ??= Object.getOwnPropertySymbols(subschemas({ $schema: "http://json-schema.org/draft-07/schema#" }));
  // Getters, since one `Proxy` anywhere makes the compiler keep Node's streams and all of `node:fs`.
  const watched: Parts = Object.create(null);
  for (const address of new Set([...Reflect.ownKeys(parts), ...dialectSymbols]) as Set<string>)
    Object.defineProperty(watched, address, { enumerable: true, get: () => follow(address) });
  return watched;
}

/** Every schema in `schema`, by its address. */
export function subschemas(schema: JsonSchema): Parts {
  return library().dereference(plain(schema) as Library.Schema);
}

/**
 * What is wrong with `value`, a sentence each. It throws if the schema cannot be applied. `lenient` first leaves out
 * the patterns that are written for another language, and the references to other documents.
 */
export function schemaProblems(schema: JsonSchema, value: unknown, lenient = false): string[] {
  const named = String(schema.$schema);
  const draft = named.includes("draft-04") ? "4" : /draft-0[67]/.test(named) ? "7" : "2020-12";
  const root = plain(schema) as Library.Schema;
  const parts = library().dereference(root);
  for (const part of lenient ? Object.values(parts) : []) {
    if (typeof part !== "object") continue;
    if (part.pattern && !compiles(part.pattern)) delete part.pattern;
    if (part.$ref && !parts[part.__absolute_ref__ ?? part.$ref]) delete part.$ref;
  }
  const { errors } = library().validate(plain(value), root, draft, counted(parts, value), false);
  const causes = errors.filter(({ keyword }) => !WRAPPERS.test(keyword));
  // The validator also counts a field that fails its own schema as an unknown one.
  const explained = causes.filter(({ keyword }) => keyword !== "false").slice(0, MAX_PROBLEMS);
  return causes
    .filter(({ keyword, instanceLocation: at }) => {
      return keyword !== "false" || !explained.some((other) => `${other.instanceLocation}/`.startsWith(`${at}/`));
    })
    .slice(0, MAX_PROBLEMS)
    .map(({ keyword, instanceLocation, error }) => {
      const problem = keyword === "false" ? "There is no such field." : error.replace(MISSING, "$1 is required.");
      return clip(`${decodeURI(instanceLocation)}: ${problem}`.replace(/^#: /, ""), MAX_PROBLEM_LENGTH);
    });
}

/** The same schema, in which an object that lists its fields takes no others. */
function closed(schema: JsonSchema): JsonSchema {
  const { properties, items } = schema;
  if (items) return { ...schema, items: closed(items) };
  if (!properties) return schema;
  const fields = Object.entries(properties).map(([name, field]) => [name, closed(field)] as const);
  return { ...schema, type: "object", properties: Object.fromEntries(fields), additionalProperties: false };
}

/** Throws a `usage` error if what a client sent has an unknown field or a wrong type. Null counts as left out. */
export function checkFields(name: string, schema: JsonSchema, sent: unknown): JsonObject {
  if (!isObject(sent)) throw new AgentError("usage", `Invalid ${name}: it must be a JSON object.`);
  const { properties = {}, required = [] } = schema;
  const known = (key: string): boolean => Object.hasOwn(properties, key);
  const given = Object.entries(sent).filter(([key, value]) => value !== undefined && (value !== null || !known(key)));
  const fields = Object.fromEntries(given);
  // An ordinary prompt is only text, and start-up is faster without the validator.
  const onlyText = given.every(
    ([key, value]) =>
      typeof value === "string" && known(key) && Bun.deepEquals({ ...properties[key], description: undefined }, STRING),
  );
  const problems = onlyText && required.every((key) => key in fields) ? [] : schemaProblems(closed(schema), fields);
  if (problems.length === 0) return fields;
  const takes = Object.keys(properties).join(", ") || "no fields";
  throw new AgentError("usage", `Invalid ${name}: ${problems.join(" ")} It takes ${takes}.`);
}
