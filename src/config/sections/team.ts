import * as v from "valibot";
import { count, described, list, positiveCount, seconds, section } from "../fields.ts";

const upTo = (most: number) => v.pipe(positiveCount, v.maxValue(most));

export const teamSections = {
  verify: section({
    command: described(
      "A shell command that must exit 0 before a turn is done.",
      v.optional(v.pipe(v.string(), v.regex(/\S/, "The command is empty"))),
    ),
    retries: described("How often a failed check is handed back to the model.", v.optional(count, 3)),
    timeout: described("Seconds that one run of a check may take.", v.optional(seconds, 600)),
    attempts: described("Attempts to run in parallel, of which one that passes is applied.", v.optional(upTo(16), 1)),
    models: described("The models that attempts take in turn.", list(v.string())),
  }),
  verifier: section({
    enabled: described(
      "Gets a second opinion on turns that changed files. Naming a model turns it on.",
      v.optional(v.boolean()),
    ),
    model: described("The verifier's model.", v.optional(v.string())),
    revisions: described("How often the verifier may send the work back.", v.optional(count, 2)),
  }),
  team: section({
    concurrency: described("Child agents at work at once, in the whole tree.", v.optional(upTo(256), 64)),
    depth: described("Generations of child agents.", v.optional(upTo(8), 2)),
    steps: described("Model calls in one turn of a child agent.", v.optional(positiveCount, 200)),
  }),
  tiers: section({
    fast: described("The model for simple steps; by default light_model.", v.optional(v.string())),
    balanced: described("The model for ordinary steps.", v.optional(v.string())),
    deep: described("The model for hard steps.", v.optional(v.string())),
  }),
  goal: section({
    rounds: described("How often in one turn the agent is sent back to an open goal.", v.optional(positiveCount, 20)),
  }),
};
