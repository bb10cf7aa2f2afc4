import { glob } from "../../tools/glob.ts";
import { grep } from "../../tools/grep.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

export function search({ workspace }: Session): Feature {
  return {
    tools: [grep, glob],
    handlers: {
      async complete_path({ query, limit }) {
        const { completePath } = await import("../../workspace/complete.ts");
        return { paths: await completePath(workspace, query, limit) };
      },
    },
  };
}
