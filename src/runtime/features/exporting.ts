import { AgentError } from "../../protocol/failure.ts";
import { readWhole } from "../../strand/tree.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

export function exporting({ strand }: Session): Feature {
  return {
    handlers: {
      async export({ format }) {
        if (!strand.saved) throw new AgentError("usage", "There is nothing to export yet.");
        const { renderStrand } = await import("../../strand/export.ts");
        return { text: await renderStrand(await readWhole(strand.store, strand.id), format) };
      },
    },
  };
}
