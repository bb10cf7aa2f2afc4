import type { FeatureMaker } from "../session.ts";

export const workspaceFeatures: FeatureMaker[] = [];
