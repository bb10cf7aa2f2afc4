import type { CommandSpec } from "../command.ts";

export const lineageCommands: CommandSpec[] = [];
