import * as v from "valibot";
import { coreSections } from "./sections/core.ts";
import { interopSections } from "./sections/interop.ts";
import { knowledgeSections } from "./sections/knowledge.ts";
import { linksSections } from "./sections/links.ts";
import { modelSections } from "./sections/models.ts";
import { policySections } from "./sections/policy.ts";
import { reviewSections } from "./sections/review.ts";
import { serverSections } from "./sections/server.ts";
import { teamSections } from "./sections/team.ts";
import { terminalSections } from "./sections/terminal.ts";
import { workspaceSections } from "./sections/workspace.ts";

export const configSchema = v.strictObject({
  ...modelSections,
  ...coreSections,
  ...policySections,
  ...workspaceSections,
  ...knowledgeSections,
  ...linksSections,
  ...teamSections,
  ...reviewSections,
  ...terminalSections,
  ...serverSections,
  ...interopSections,
});

export type Config = v.InferOutput<typeof configSchema>;
