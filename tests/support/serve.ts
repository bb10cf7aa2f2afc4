import { Served } from "../../tools/cluster/served.ts";
import { BINARY, type Box } from "./box.ts";

/** Starts `agent serve` in a box, which kills it at the latest. */
export async function serve(box: Box, args: string[] = [], env: Record<string, string | undefined> = {}) {
  const served = await Served.start({ binary: BINARY, args, cwd: box.project, env: { ...box.env, ...env } });
  box.defer(() => served.kill());
  return served;
}

export const prompt = (text: string) => ({ type: "prompt", text });
export const ofType = (events: any[], type: string): any[] => events.filter((event) => event.type === type);
export const streamed = (events: any[]) =>
  ofType(events, "text")
    .map(({ delta }) => delta)
    .join("");
