import { table } from "../system/output.ts";
import type { CommandSpec, Flags } from "./command.ts";
import { GLOBAL_FLAGS } from "./flags.ts";

function block(title: string, rows: string[][]): string[] {
  return rows.length > 0 ? [`${title}:\n${table(rows.map((row) => ["", ...row]))}`] : [];
}

export function flagRows(flags: Flags): string[][] {
  return Object.entries(flags).map(([name, { short, value, summary, choices }]) => [
    `${short ? `-${short},` : "   "} --${name}${value ? ` ${value}` : ""}`,
    choices ? `${summary}: ${choices.join(", ")}` : summary,
  ]);
}

export function usageOf({ name, args }: CommandSpec): string {
  return ["agent", name, "[flags]", args].filter(Boolean).join(" ");
}

export function helpFor(command: CommandSpec, commands: readonly CommandSpec[]): string {
  const isTopLevel = ({ name }: CommandSpec): boolean => !commands.some((other) => name.startsWith(`${other.name} `));
  const below = commands.filter((other) =>
    command.name ? other.name.startsWith(`${command.name} `) : other.name && isTopLevel(other),
  );
  return [
    `Usage: ${usageOf(command)}`,
    `${command.summary}.`,
    ...(command.details ? [command.details] : []),
    ...block(
      "Commands",
      below.map(({ name, summary }) => [name, summary]),
    ),
    ...block("Flags", flagRows(command.flags ?? {})),
    ...block("Flags of every command", flagRows(GLOBAL_FLAGS)),
  ].join("\n\n");
}
