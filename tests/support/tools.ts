/** Short ways to have the compiled binary make tool calls. */
import { readFileSync } from "node:fs";
import { call, say, type Step } from "../../tools/model-server/server.ts";
import type { Box, RunOptions } from "./box.ts";
import { lacking } from "./needs.ts";

export const read = (path: string, more = {}) => call("read", { path, ...more });
export const write = (path: string, content: string) => call("write", { path, content });
export const bash = (command: string, more = {}) => call("bash", { command, ...more });
export const edit = (path: string, old_string: string, new_string: string, more = {}) =>
  call("edit", { path, old_string, new_string, ...more });

/** A step that first does something as the user would, in the middle of the turn. */
export const meanwhile = (action: () => unknown, step: Step): Step =>
  (async () => {
    await action();
    return step;
  }) as Step;

/** One turn in `free` mode. `last` is the last call's result. */
export async function turn(box: Box, steps: Step[], { args = [], ...options }: RunOptions & { args?: string[] } = {}) {
  box.script(...steps, say("Done."));
  const run = await box.run(["--mode", "free", ...args, "go"], options);
  return { ...run, last: run.tools.at(-1), outputs: run.tools.map((tool) => tool.output as string) };
}

/** A process that has ended but was not yet collected counts as gone. */
export function alive(pid: number | string) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export const lacksMounts = () =>
  lacking("mount namespaces", Bun.spawnSync(["sh", "-c", "unshare -rm mount -t tmpfs none /tmp"]).success);
