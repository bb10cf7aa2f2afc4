import { toJsonSchema } from "@valibot/to-json-schema";
import { stringify } from "smol-toml";
import { saveSetting } from "../config/edit.ts";
import { configSchema } from "../config/schema.ts";
import { configFiles } from "../config/settings.ts";
import { Redactor } from "../policy/redact.ts";
import { print, printJson, table, warn } from "../system/output.ts";
import { directories, repositoryRoot } from "../system/paths.ts";
import type { Invocation } from "./command.ts";
import { settingsOf, settingValue } from "./settings.ts";

export async function printConfig(invocation: Invocation): Promise<void> {
  const settings = settingsOf(invocation);
  const config = new Redactor(settings).json(settings.config);
  for (const notice of settings.notices) await warn(notice);
  await (invocation.flags.has("json") ? printJson(config) : print(stringify(config).trimEnd()));
}

/** These two load no config, so that they work while it is broken. */
export async function setConfig({ args: [key = "", value = ""], flags, cwd, env }: Invocation): Promise<void> {
  const dirs = directories(env);
  const file = configFiles(dirs, repositoryRoot(cwd))[flags.has("project") ? "project" : "user"];
  await saveSetting(dirs, file, key.split("."), settingValue(value));
  await print(`Saved ${key} in ${file}`);
}

export async function printPaths({ flags, cwd, env }: Invocation): Promise<void> {
  const dirs = directories(env);
  const paths = { ...configFiles(dirs, repositoryRoot(cwd)), data: dirs.data };
  await (flags.has("json") ? printJson(paths) : print(table(Object.entries(paths))));
}

export function printSchema(): Promise<void> {
  return printJson(toJsonSchema(configSchema, { errorMode: "ignore" }));
}
