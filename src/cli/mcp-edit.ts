import { addTable, removeTables } from "../config/edit.ts";
import { configFiles } from "../config/settings.ts";
import { AgentError } from "../protocol/failure.ts";
import type { JsonObject } from "../protocol/json.ts";
import { print } from "../system/output.ts";
import { directories, repositoryRoot } from "../system/paths.ts";
import { flagValue, type Invocation } from "./command.ts";

function fileOf({ env, cwd, flags }: Invocation): string {
  return configFiles(directories(env), repositoryRoot(cwd))[flags.has("project") ? "project" : "user"];
}

function pairs({ flags }: Invocation, flag: string, separator: string): JsonObject | undefined {
  const entries = flags.get(flag)?.map((text) => {
    const at = text.indexOf(separator);
    if (at < 1) throw new AgentError("usage", `--${flag} needs NAME${separator}VALUE.`);
    return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
  });
  return entries && (Object.fromEntries(entries) as JsonObject);
}

function serverOf(invocation: Invocation): JsonObject {
  const { flags } = invocation;
  const [name, target = "", ...args] = invocation.args;
  const transport = flagValue(invocation, "transport");
  if (/^https?:\/\//i.test(target)) {
    if (args.length > 0 || flags.has("env")) throw new AgentError("usage", "A URL takes no arguments and no --env.");
    const headers = pairs(invocation, "header", ":");
    return { name, url: target, transport: transport === "sse" ? transport : undefined, headers };
  }
  if (flags.has("header") || (transport ?? "stdio") !== "stdio") {
    throw new AgentError("usage", `"${target}" is not a URL, which begins with http:// or https://.`);
  }
  return { name, command: target, args: args.length > 0 ? args : undefined, env: pairs(invocation, "env", "=") };
}

export async function add(invocation: Invocation): Promise<void> {
  const server = serverOf(invocation);
  const file = fileOf(invocation);
  const [name] = invocation.args;
  await addTable(directories(invocation.env), file, "mcp", server, (table) => table.name === name);
  const next = invocation.flags.has("project")
    ? 'It is off until you run "agent trust".'
    : `Try it with "agent mcp ${name}".`;
  await print(`Saved ${name} in ${file}. ${next}`);
}

export async function remove(invocation: Invocation): Promise<void> {
  const file = fileOf(invocation);
  const [name] = invocation.args;
  const matches = (table: JsonObject): boolean => table.name === name;
  const removed =
    (await Bun.file(file).exists()) && (await removeTables(directories(invocation.env), file, "mcp", matches));
  if (!removed) throw new AgentError("usage", `${file} has no server "${name}". "agent mcp" says where each is from.`);
  await print(`Removed ${name} from ${file}`);
}
