import type { FeatureMaker } from "../session.ts";

export const modelsFeatures: FeatureMaker[] = [];
