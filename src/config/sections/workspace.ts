import * as v from "valibot";
import { described, positive, seconds, section } from "../fields.ts";

export const workspaceSections = {
  shell: section({
    timeout: described("Seconds that a command may take, unless the model asks for more.", v.optional(seconds, 120)),
  }),
  undo: section({
    enabled: described("Whether files are snapshotted before a turn changes them.", v.optional(v.boolean(), true)),
    file_mb: described("The largest file whose change by a command can be undone.", v.optional(positive, 10)),
    storage_mb: described("The most that all snapshots take.", v.optional(positive, 2000)),
    days: described("How long snapshots are kept.", v.optional(positive, 30)),
  }),
};
