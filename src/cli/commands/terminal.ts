import type { CommandSpec } from "../command.ts";
import { SESSION_FLAGS, TURN_FLAGS } from "../flags.ts";

export const terminalCommands: CommandSpec[] = [
  {
    name: "",
    summary: "A coding agent. Without a command, it opens the terminal UI",
    args: "[PROMPT...]",
    flags: {
      ...SESSION_FLAGS,
      resume: { short: "r", summary: "Pick a session to resume" },
      print: { short: "p", summary: "Print only the answer to PROMPT, and exit" },
      ...TURN_FLAGS,
      plain: { setting: "terminal.plain", summary: "Append-only output, for screen readers" },
      version: { short: "V", summary: "Print the version and the commit" },
    },
    load: async () => (await import("../terminal/open.ts")).openTerminal,
  },
];
