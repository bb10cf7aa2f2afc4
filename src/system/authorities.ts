import { AgentError } from "../protocol/failure.ts";
import { readText } from "./files.ts";
import type { Environment } from "./paths.ts";

/** The certificates to trust in place of the runtime's own; undefined where those will do. */
export function authorities(_env: Environment, caFile: string | undefined): string[] | undefined {
  if (caFile === undefined) return undefined;
  const own = readText(caFile);
  if (own === undefined) throw new AgentError("config", `network.ca_file names ${caFile}, which does not exist.`);
  return [own];
}
