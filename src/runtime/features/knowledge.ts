import type { FeatureMaker } from "../session.ts";

export const knowledgeFeatures: FeatureMaker[] = [];
