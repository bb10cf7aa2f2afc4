import type { FeatureMaker } from "../session.ts";

export const linksFeatures: FeatureMaker[] = [];
