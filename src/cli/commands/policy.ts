import type { CommandSpec } from "../command.ts";

export const policyCommands: CommandSpec[] = [];
