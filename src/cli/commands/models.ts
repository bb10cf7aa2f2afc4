import type { CommandSpec } from "../command.ts";

export const modelsCommands: CommandSpec[] = [];
