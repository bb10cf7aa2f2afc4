import { writeOut } from "../system/output.ts";
import { VERSION } from "../system/version.ts";
import { COMMAND_TABLE } from "./command-table.ts";
import type { CommandSpec, Flags } from "./command.ts";
import { GLOBAL_FLAGS } from "./flags.ts";
import { flagRows, usageOf } from "./help.ts";

const ENVIRONMENT = [
  ["AGENT_MODEL, AGENT_MODE", "The same as --model and --mode"],
  ["VENDOR_API_KEY, VENDOR_BASE_URL", 'A provider\'s key and address; "agent providers" lists the names'],
  ["AGENT_DATA_DIR", "Where sessions and snapshots are kept, by default $XDG_DATA_HOME/agent"],
];
const FILES = [
  ["$XDG_CONFIG_HOME/agent/agent.toml", 'Your config; "agent config schema" describes every key'],
  [".agent/agent.toml", 'The project\'s config, in force after "agent trust"'],
];

/** Text in which roff finds no request or escape. */
function roff(text: string): string {
  const escaped = text.replaceAll("\\", "\\e").replaceAll("-", "\\-").replaceAll("'", "\\(aq").replaceAll("…", "...");
  return `\\&${escaped.trim().replaceAll("\n", "\n\\&")}`;
}

const list = (rows: string[][]): string[] => rows.map(([term, text]) => `.TP\n\\fB${roff(term!)}\\fR\n${roff(text!)}`);
const flagList = (flags: Flags = {}): string[] => list(flagRows(flags));

function section(command: CommandSpec): string[] {
  const details = command.details ? [roff(command.details)] : [];
  return [`.SS ${roff(usageOf(command))}`, roff(`${command.summary}.`), ...details, ...flagList(command.flags)];
}

export function printManual(): Promise<void> {
  const lines = [
    `.TH AGENT 1 "" "agent ${VERSION}"`,
    ".SH NAME\nagent \\- a coding agent in one small binary",
    ".SH SYNOPSIS\n\\fBagent\\fR [command] [flags] [arguments]",
    [".SH FLAGS OF EVERY COMMAND", flagList(GLOBAL_FLAGS)],
    [".SH COMMANDS", COMMAND_TABLE.flatMap(section)],
    [".SH ENVIRONMENT", list(ENVIRONMENT)],
    [".SH FILES", list(FILES)],
  ];
  return writeOut(`${lines.flat(2).join("\n")}\n`);
}
