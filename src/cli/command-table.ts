import type { CommandSpec } from "./command.ts";
import { coreCommands } from "./commands/core.ts";
import { interopCommands } from "./commands/interop.ts";
import { knowledgeCommands } from "./commands/knowledge.ts";
import { lineageCommands } from "./commands/lineage.ts";
import { linksCommands } from "./commands/links.ts";
import { modelsCommands } from "./commands/models.ts";
import { policyCommands } from "./commands/policy.ts";
import { reviewCommands } from "./commands/review.ts";
import { serverCommands } from "./commands/server.ts";
import { shippingCommands } from "./commands/shipping.ts";
import { teamCommands } from "./commands/team.ts";
import { terminalCommands } from "./commands/terminal.ts";

export const COMMAND_TABLE: readonly CommandSpec[] = [
  ...coreCommands,
  ...terminalCommands,
  ...lineageCommands,
  ...modelsCommands,
  ...knowledgeCommands,
  ...linksCommands,
  ...teamCommands,
  ...reviewCommands,
  ...policyCommands,
  ...serverCommands,
  ...interopCommands,
  ...shippingCommands,
];
