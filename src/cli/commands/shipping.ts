import type { CommandSpec } from "../command.ts";

export const shippingCommands: CommandSpec[] = [];
