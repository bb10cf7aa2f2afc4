import type { FeatureMaker } from "../session.ts";
import { delegation } from "../team/delegation.ts";
import { goal } from "../team/goal.ts";
import { teamwork, workflows } from "../team/teamwork.ts";
import { checking, verifier } from "../team/verification.ts";

const rootOnly =
  (make: FeatureMaker): FeatureMaker =>
  (session) =>
    session.parent ? {} : make(session);

/** Before a turn stops: its agents finish, then its goal is closed, then the check runs, then the verifier. */
export const teamFeatures: FeatureMaker[] = [
  delegation,
  ...[teamwork, workflows, goal, checking, verifier].map(rootOnly),
];
