import type { CommandSpec } from "../command.ts";
import { JSON_FLAG, SESSION_FLAGS } from "../flags.ts";

export const sessionCommands: CommandSpec[] = [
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
    name: "sessions copy",
    summary: "Copy sessions, by default all, from one store to another",
    args: "[ID...]",
    details: "A copy that is already there is brought up to date. The source is never changed.",
    flags: {
      from: { value: "STORE", summary: "By default, the configured store" },
      to: { value: "STORE", summary: "By default, the configured store" },
    },
    load: async () => (await import("../copy-sessions.ts")).copySessions,
  },
  {
    name: "sessions prune",
    summary: "Delete sessions, with their snapshots and saved output",
    args: "[ID...]",
    details: `Name the sessions, or choose among this project's with --older-than, --keep or both. One that is open stays,
and the exit code is then 1. This cannot be undone.`,
    flags: {
      "older-than": { value: "DAYS", numeric: true, summary: "Those that have not been used for this long" },
      keep: { value: "N", numeric: true, summary: "All but each project's newest N" },
      all: { summary: "Choose among those of every project" },
      "dry-run": { short: "n", summary: "List them, and delete nothing" },
      ...JSON_FLAG,
    },
    load: async () => (await import("../prune.ts")).prune,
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
];
