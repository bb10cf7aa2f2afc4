import { WIRES } from "../../protocol/models.ts";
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
  {
    name: "setup",
    summary: "Add your own model server or gateway to the config",
    details: "Without flags, it asks. It never takes a key, only the name of the variable that holds one.",
    flags: {
      name: { value: "NAME", summary: "What to call it, as in NAME/MODEL" },
      "base-url": { value: "URL", summary: "Its address" },
      wire: { value: "WIRE", choices: WIRES, summary: "The API that it speaks; by default, openai-chat" },
      "key-env": { value: "VARIABLE", summary: "The variable that holds its key" },
      context: { value: "TOKENS", numeric: true, summary: "Its window, if it does not say" },
    },
    load: async () => (await import("../terminal/setup.ts")).setup,
  },
];
