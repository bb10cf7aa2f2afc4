/** Scripts for several agents at once, told apart by the words of their first message. */
import type { SeenRequest } from "../../tools/model-server/request.ts";
import { say, type Step } from "../../tools/model-server/server.ts";
import type { Box } from "./box.ts";

/** Each part takes its steps in turn, then says "Done.". Returns the requests of each part. */
export function cast<Part extends string>(box: Box, parts: Record<Part, Step[]>) {
  const names = Object.keys(parts) as Part[];
  const seen = Object.fromEntries(names.map((name) => [name, [] as SeenRequest[]])) as Record<Part, SeenRequest[]>;
  box.model.play({
    respond(request) {
      const name = names.find((one) => request.texts[0]?.includes(one));
      if (!name) return undefined;
      const step = parts[name][seen[name].push(request) - 1] ?? say("Done.");
      return typeof step === "function" ? step(request) : step;
    },
  });
  return seen;
}

export const occurrences = (request: SeenRequest | undefined, text: string) =>
  request!.texts.join("\n").split(text).length - 1;
