import type { CommandSpec } from "../command.ts";

export const linksCommands: CommandSpec[] = [];
