import type { CommandSpec } from "../command.ts";

export const reviewCommands: CommandSpec[] = [];
