import * as v from "valibot";
import { count, described, seconds, section } from "../fields.ts";

export const modelSections = {
  model: described("vendor/model@effort", v.optional(v.string())),
  light_model: described("The model for summaries and other light work.", v.optional(v.string())),
  network: section({
    first_token_timeout: described("Seconds to wait for a reply to begin.", v.optional(seconds, 600)),
    idle_timeout: described("Seconds of silence after which a reply has failed.", v.optional(seconds, 120)),
    retries: described("How often a failed request is sent again.", v.optional(count, 4)),
  }),
};
