import type { FeatureMaker } from "../session.ts";

export const interopFeatures: FeatureMaker[] = [];
