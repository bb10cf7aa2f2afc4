import { answerSchema } from "./features/answer-schema.ts";
import { asking } from "./features/asking.ts";
import { compaction } from "./features/compaction.ts";
import { conversation } from "./features/conversation.ts";
import { exporting } from "./features/exporting.ts";
import { interopFeatures } from "./features/interop.ts";
import { knowledgeFeatures } from "./features/knowledge.ts";
import { linksFeatures } from "./features/links.ts";
import { modelsFeatures } from "./features/models.ts";
import { policyFeatures } from "./features/policy.ts";
import { repository } from "./features/repository.ts";
import { review } from "./features/review.ts";
import { status } from "./features/status.ts";
import { teamFeatures } from "./features/team.ts";
import { undo } from "./features/undo.ts";
import { workspaceFeatures } from "./features/workspace.ts";
import type { FeatureMaker } from "./session.ts";

/** The order matters: hooks may refuse a call before it is snapshotted, and compaction sees all that others add. */
export const FEATURES: readonly FeatureMaker[] = [
  conversation,
  ...workspaceFeatures,
  ...policyFeatures,
  undo,
  repository,
  ...linksFeatures,
  ...interopFeatures,
  ...teamFeatures,
  review,
  ...knowledgeFeatures,
  asking,
  answerSchema,
  compaction,
  ...modelsFeatures,
  exporting,
  status,
];
