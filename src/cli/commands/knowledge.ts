import type { CommandSpec } from "../command.ts";

export const knowledgeCommands: CommandSpec[] = [];
