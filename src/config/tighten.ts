import type { JsonObject } from "../protocol/json.ts";
import type { Config } from "./schema.ts";

/** The part of an untrusted project's config that only takes authority away from `base`. */
export function tighteningOnly(_project: JsonObject, _base: Config): JsonObject {
  return {};
}
