import type { CommandSpec } from "../command.ts";
import { JSON_FLAG } from "../flags.ts";

export const shippingCommands: CommandSpec[] = [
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
    name: "completions",
    summary: "Print the completion script for bash, zsh or fish",
    args: "bash|zsh|fish",
    load: async () => (await import("../completions.ts")).printCompletions,
  },
  {
    name: "man",
    summary: "Print the manual page, for 'man -l -'",
    load: async () => (await import("../man.ts")).printManual,
  },
];
