import { conventions } from "../knowledge/conventions.ts";
import type { FeatureMaker } from "../session.ts";

const unlessSafeMode =
  (make: FeatureMaker): FeatureMaker =>
  (session) =>
    session.settings.safeMode ? {} : make(session);

export const knowledgeFeatures: FeatureMaker[] = [conventions].map(unlessSafeMode);
