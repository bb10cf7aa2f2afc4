/** Checks arguments against a schema, converting where the schema leaves one meaning: models often quote numbers. */
import { AgentError } from "../protocol/failure.ts";
import { isObject, type Json, type JsonObject, type JsonSchema } from "../protocol/json.ts";
import { clip, looseName } from "./text.ts";

export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

function hasType(value: Json | undefined, type: string): boolean {
  if (type === "array") return Array.isArray(value);
  if (type === "object") return isObject(value);
  if (type === "integer") return Number.isInteger(value);
  return type === "null" ? value === null : typeof value === type;
}

function convert(value: Json, type: string): Json | undefined {
  if (type === "string") return typeof value === "object" ? undefined : String(value);
  const decoded = typeof value === "string" ? parseJson(type === "boolean" ? value.toLowerCase() : value) : value;
  if (hasType(decoded, type)) return decoded;
  // A lone item stands for a list of one, unless it is a list that failed to parse.
  const brokenList = typeof value === "string" && value.trimStart().startsWith("[");
  return type === "array" && !brokenList ? [value] : undefined;
}

function mismatch(path: string, expected: string, value: Json): AgentError {
  return new AgentError("usage", `${path} must be ${expected}, not ${clip(JSON.stringify(value), 80)}.`);
}

function conformValue(schema: JsonSchema, given: Json, path: string): Json {
  const types = typeof schema.type === "string" ? [schema.type] : (schema.type ?? []);
  let value = given;
  if (types.length > 0 && !types.some((type) => hasType(given, type))) {
    const converted = types.map((type) => convert(given, type)).find((result) => result !== undefined);
    if (converted === undefined) throw mismatch(path, `of type ${types.join(" or ")}`, given);
    value = converted;
  }
  if (schema.enum && !schema.enum.includes(value)) {
    const loose = (option: Json): string => looseName(JSON.stringify(option));
    const match = schema.enum.find((option) => loose(option) === loose(value));
    if (match === undefined) throw mismatch(path, `one of ${JSON.stringify(schema.enum)}`, value);
    return match;
  }
  if (typeof value === "number") {
    if (value < (schema.minimum ?? -Infinity)) throw mismatch(path, `at least ${schema.minimum}`, value);
    if (value > (schema.maximum ?? Infinity)) throw mismatch(path, `at most ${schema.maximum}`, value);
  }
  const { items } = schema;
  if (Array.isArray(value) && items) return value.map((item, index) => conformValue(items, item, `${path}[${index}]`));
  return isObject(value) ? conform(schema, value, `${path}.`) : value;
}

/** Throws a `usage` error that names the field. Unknown keys pass through; null counts as left out. */
export function conform(schema: JsonSchema, object: JsonObject, prefix = ""): JsonObject {
  const result = { ...object };
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    const value = object[name];
    const nullable = property.type?.includes("null") ?? property.enum === undefined;
    if (value !== undefined && (value !== null || nullable))
      result[name] = conformValue(property, value, prefix + name);
    else if (schema.required?.includes(name)) throw new AgentError("usage", `${prefix}${name} is required.`);
    else if (value === null) delete result[name];
  }
  return result;
}
