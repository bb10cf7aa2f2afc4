import type { CommandSpec } from "../command.ts";
import { JSON_FLAG, TURN_FLAGS } from "../flags.ts";

export const configCommands: CommandSpec[] = [
  {
    name: "config print",
    summary: "Print the config that is in force",
    flags: JSON_FLAG,
    load: async () => (await import("../config.ts")).printConfig,
  },
  {
    name: "config set",
    summary: "Save a setting, keeping the file's comments",
    args: "KEY VALUE",
    flags: { project: { summary: "Save it in the project's file" } },
    load: async () => (await import("../config.ts")).setConfig,
  },
  {
    name: "config schema",
    summary: "Print the config's JSON Schema",
    flags: JSON_FLAG,
    load: async () => (await import("../config.ts")).printSchema,
  },
  {
    name: "config paths",
    summary: "Print where config and data are kept",
    flags: JSON_FLAG,
    load: async () => (await import("../config.ts")).printPaths,
  },
  {
    name: "config explain",
    summary: "Say what the gate would do with a command, and why, without running it",
    args: "COMMAND",
    flags: { allow: TURN_FLAGS.allow!, ...JSON_FLAG },
    load: async () => (await import("../policy.ts")).explain,
  },
  {
    name: "doctor",
    summary: "Check config, keys, the model, the sandbox and storage",
    details: "It exits with 1 if a check fails.",
    flags: JSON_FLAG,
    load: async () => (await import("../doctor.ts")).doctor,
  },
];
