import * as v from "valibot";
import { MODES } from "../protocol/agents.ts";
import { choice, described, list, off, on, positive, positiveCount, seconds, section } from "./fields.ts";
import { interopSections } from "./sections/interop.ts";
import { linksSections } from "./sections/links.ts";
import { modelSections } from "./sections/models.ts";
import { policySections } from "./sections/policy.ts";
import { review } from "./sections/review.ts";
import { serverSections } from "./sections/server.ts";
import { teamSections } from "./sections/team.ts";

export const configSchema = v.strictObject({
  ...modelSections,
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
  ...policySections,
  shell: section({
    timeout: described("Seconds that a command may take, unless the model asks for more.", v.optional(seconds, 120)),
  }),
  undo: section({
    enabled: described("Whether files are snapshotted before a turn changes them.", on),
    file_mb: described("The largest file whose change by a command can be undone.", v.optional(positive, 10)),
    storage_mb: described("The most that all snapshots take.", v.optional(positive, 2000)),
    days: described("How long snapshots are kept.", v.optional(positive, 30)),
  }),
  learning: section({
    enabled: described("Propose a skill when a procedure keeps ending in a passing check.", off),
    repeats: described(
      "Passing turns before a procedure is proposed.",
      v.optional(v.pipe(positiveCount, v.minValue(2)), 3),
    ),
  }),
  ...linksSections,
  ...teamSections,
  review,
  terminal: section({
    theme: described(
      "auto asks the terminal for its background.",
      v.optional(choice(["auto", "dark", "light"]), "auto"),
    ),
    plain: described("Append-only ASCII output, for screen readers.", off),
    bell: described("Ring when a turn ends or an approval waits.", on),
  }),
  ...serverSections,
  ...interopSections,
});

export type Config = v.InferOutput<typeof configSchema>;
