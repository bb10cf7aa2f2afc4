import type { FeatureMaker } from "../session.ts";

export const teamFeatures: FeatureMaker[] = [];
