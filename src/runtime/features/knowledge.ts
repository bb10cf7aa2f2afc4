import { conventions } from "../knowledge/conventions.ts";
import { learning } from "../knowledge/learning.ts";
import { memory } from "../knowledge/memory.ts";
import { skills } from "../knowledge/skills.ts";
import type { FeatureMaker } from "../session.ts";

const unlessSafeMode =
  (make: FeatureMaker): FeatureMaker =>
  (session) =>
    session.settings.safeMode ? {} : make(session);

export const knowledgeFeatures: FeatureMaker[] = [conventions, memory, learning, skills].map(unlessSafeMode);
