import * as v from "valibot";
import { MODES } from "../../protocol/agents.ts";
import { choice, described, list, positive, positiveCount, seconds, section } from "../fields.ts";

export const coreSections = {
  mode: described("What runs without asking.", v.optional(choice(MODES), "accept-edits")),
  system_prompt: described("Replaces the built-in instructions.", v.optional(v.string())),
  limits: section({
    steps: described("Model calls in one turn.", v.optional(positiveCount, 20_000)),
    cost: described("US dollars in one turn, child agents included.", v.optional(positive)),
    time: described("Seconds in one turn.", v.optional(seconds)),
  }),
  tools: section({
    resident: described("Tools to declare in every request, beside the built-in ones.", list(v.string())),
    disabled: described("Tools that the model neither sees nor can call.", list(v.string())),
  }),
  compaction: section({
    threshold: described(
      "The share of the window at which the conversation is compacted.",
      v.optional(v.pipe(v.number(), v.minValue(0.3), v.maxValue(0.95)), 0.75),
    ),
  }),
};
