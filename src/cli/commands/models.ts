import type { CommandSpec } from "../command.ts";
import { JSON_FLAG } from "../flags.ts";

export const modelsCommands: CommandSpec[] = [
  {
    name: "models",
    summary: "List models, with their windows and prices",
    args: "[WORD...]",
    details: `It lists what you can use now: the models of local servers, and of providers whose key is set.
With words, or with nothing to use yet, it looks through the whole catalog.`,
    flags: {
      all: { summary: "List the whole catalog" },
      refresh: { value: "FILE|URL", summary: "Replace the catalog, from https://models.dev/api.json or a copy" },
      ...JSON_FLAG,
    },
    load: async () => (await import("../models.ts")).models,
  },
  {
    name: "providers",
    summary: "List providers, and whether each is ready",
    flags: JSON_FLAG,
    load: async () => (await import("../models.ts")).providers,
  },
];
