import type { CommandSpec } from "../command.ts";

export const manualCommands: CommandSpec[] = [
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
