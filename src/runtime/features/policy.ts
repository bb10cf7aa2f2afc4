import type { FeatureMaker } from "../session.ts";

export const policyFeatures: FeatureMaker[] = [];
