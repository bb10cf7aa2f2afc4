import type { CommandSpec } from "../command.ts";

export const interopCommands: CommandSpec[] = [];
