import type { CommandSpec } from "../command.ts";
import { JSON_FLAG, SESSION_FLAGS, TURN_FLAGS } from "../flags.ts";

export const coreCommands: CommandSpec[] = [
  {
    name: "run",
    summary: "Run one turn without a terminal, and print its events as NDJSON",
    args: "[PROMPT...]",
    details: `Piped input is attached to the prompt. "-" waits for it, however long it takes to come.
Exit codes: 0 done, 1 failed, 2 bad usage or config, 3 limit reached, 4 blocked, 130 and 143 interrupted.`,
    flags: {
      ...SESSION_FLAGS,
      output: { value: "FORMAT", choices: ["ndjson", "text"], summary: "Events, or only the answer" },
      print: { short: "p", summary: "The same as --output text" },
      schema: { value: "FILE", summary: "A JSON Schema that the answer must match" },
      ...TURN_FLAGS,
      attempts: {
        value: "N",
        numeric: true,
        setting: "verify.attempts",
        summary: "Try N times, and apply one that passes",
      },
      review: { setting: "review.own_changes", summary: "Review the change, and fix what blocks it, once" },
    },
    load: async () => (await import("../run/run.ts")).run,
  },
  {
    name: "sessions",
    summary: "List this project's sessions",
    flags: {
      all: { summary: "List those of every project" },
      limit: { value: "N", numeric: true, summary: "List at most N" },
      offset: { value: "N", numeric: true, summary: "Skip the newest N" },
      ...JSON_FLAG,
    },
    load: async () => (await import("../sessions.ts")).list,
  },
  {
    name: "sessions show",
    summary: "Say what fills a session's window, and what it has used",
    args: "[ID]",
    flags: { ...SESSION_FLAGS, ...JSON_FLAG },
    load: async () => (await import("../sessions.ts")).show,
  },
  {
    name: "export",
    summary: "Print a session, by default the latest, as a document",
    args: "[ID]",
    flags: {
      ...SESSION_FLAGS,
      format: { value: "FORMAT", choices: ["markdown", "md", "json", "html"], summary: "By default, Markdown" },
      ...JSON_FLAG,
      output: { value: "FILE", short: "o", summary: "Write to a file" },
    },
    load: async () => (await import("../sessions.ts")).exportSession,
  },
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
];
