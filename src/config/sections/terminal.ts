import * as v from "valibot";
import { choice, described, section } from "../fields.ts";

export const terminalSections = {
  terminal: section({
    theme: described(
      "auto asks the terminal for its background.",
      v.optional(choice(["auto", "dark", "light"]), "auto"),
    ),
    plain: described("Append-only ASCII output, for screen readers.", v.optional(v.boolean(), false)),
    bell: described("Ring when a turn ends or an approval waits.", v.optional(v.boolean(), true)),
  }),
};
