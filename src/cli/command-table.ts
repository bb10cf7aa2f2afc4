import type { CommandSpec } from "./command.ts";
import { configCommands } from "./commands/config.ts";
import { interopCommands } from "./commands/interop.ts";
import { knowledgeCommands } from "./commands/knowledge.ts";
import { lineageCommands } from "./commands/lineage.ts";
import { manualCommands } from "./commands/manual.ts";
import { mcpCommands } from "./commands/mcp.ts";
import { modelsCommands } from "./commands/models.ts";
import { policyCommands } from "./commands/policy.ts";
import { reviewCommands } from "./commands/review.ts";
import { runCommands } from "./commands/run.ts";
import { serverCommands } from "./commands/server.ts";
import { sessionCommands } from "./commands/sessions.ts";
import { teamCommands } from "./commands/team.ts";

/** In the order of the help and the man page. */
export const COMMAND_TABLE: readonly CommandSpec[] = [
  ...runCommands,
  ...sessionCommands,
  ...lineageCommands,
  ...modelsCommands,
  ...configCommands,
  ...policyCommands,
  ...knowledgeCommands,
  ...mcpCommands,
  ...teamCommands,
  ...reviewCommands,
  ...serverCommands,
  ...interopCommands,
  ...manualCommands,
];
