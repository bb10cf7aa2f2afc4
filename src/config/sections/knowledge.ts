import * as v from "valibot";
import { described, positiveCount, section } from "../fields.ts";

export const knowledgeSections = {
  learning: section({
    enabled: described(
      "Propose a skill when a procedure keeps ending in a passing check.",
      v.optional(v.boolean(), false),
    ),
    repeats: described(
      "Passing turns before a procedure is proposed.",
      v.optional(v.pipe(positiveCount, v.minValue(2)), 3),
    ),
  }),
};
