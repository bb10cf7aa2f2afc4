/** The HTTP headers that mirror a request, so that gateways can route it without reading its body. */
import { valueAt } from "../../config/toml.ts";
import { isObject, type Json, type JsonObject } from "../../protocol/json.ts";

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const WRAPPED = /^=\?base64\?.*\?=$/;
const MIRRORED_TYPES: unknown[] = ["string", "integer", "boolean"];

/** By header, in lower case, the path of the argument that it repeats. */
export type Mirrors = Map<string, string[]>;

function headerValue(text: string): string {
  const plain = /^[\x20-\x7e]*$/.test(text) && text === text.trim() && !WRAPPED.test(text);
  return plain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** The arguments that a schema marks with `x-mcp-header`. It throws if a mark breaks the rules. */
export function mirrorsOf(schema: Json | undefined, path: string[] = [], found: Mirrors = new Map()): Mirrors {
  if (!isObject(schema)) return found;
  const mark = schema["x-mcp-header"];
  if (mark !== undefined) {
    const header = typeof mark === "string" && TOKEN.test(mark) ? `mcp-param-${mark.toLowerCase()}` : undefined;
    if (!header || found.has(header) || !MIRRORED_TYPES.includes(schema.type)) {
      throw new Error(`the x-mcp-header of ${path.join(".")} is not valid`);
    }
    found.set(header, path);
  }
  const properties = isObject(schema.properties) ? schema.properties : {};
  for (const [name, property] of Object.entries(properties)) mirrorsOf(property, [...path, name], found);
  return found;
}

export function requestHeaders(method: string, params: JsonObject, mirrors?: Mirrors): Record<string, string> {
  const headers: Record<string, string> = { "mcp-method": method };
  const name = params.name ?? params.uri;
  if (typeof name === "string") headers["mcp-name"] = headerValue(name);
  for (const [header, path] of mirrors ?? []) {
    const value = valueAt(params.arguments, path);
    if (value !== undefined && typeof value !== "object") headers[header] = headerValue(String(value));
  }
  return headers;
}
