/**
 * Records which functions the usual starts enter, so that the build can lay them out together: fewer pages are then
 * loaded. A profile survives changes to the code, and only needs recording again after large ones. Linux only.
 */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { call, say, startModelServer } from "../tools/model-server/server.ts";
import { compile } from "./build.ts";

const MODEL = "claude-sonnet-4-6";
const scratch = mkdtempSync(join(tmpdir(), "agent-order-"));
const [binary, project] = [join(scratch, "agent"), join(scratch, "project")];
const server = startModelServer({ steps: [] });

function site(profile: string): { cwd: string; env: Record<string, string> } {
  const env = { HOME: scratch, PATH: "/usr/bin:/bin", TERM: "xterm-256color", AGENT_MODEL: `anthropic/${MODEL}` };
  const provider = { ANTHROPIC_BASE_URL: server.url, ANTHROPIC_API_KEY: "dummy-key" };
  return { cwd: project, env: { ...env, ...provider, BUN_AOT_ORDER_OUT: join(import.meta.dir, "order", profile) } };
}

async function recordRun(profile: string, flags: string[]): Promise<void> {
  const edit = { path: "notes.txt", old_string: "a", new_string: "a a", replace_all: true };
  const work = [call("read", { path: "notes.txt" }), call("edit", edit), call("bash", { command: "touch made" })];
  server.play({ steps: [call("bash", { command: "true 1" }), ...(flags.length > 0 ? work : []), say("Done.")] });
  const run = Bun.spawn([binary, "run", "--mode", "free", ...flags, "go"], { ...site(profile), stdout: "ignore" });
  if ((await run.exited) !== 0) throw new Error(`The run for ${profile} failed.`);
}

async function recordTerminal(profile: string): Promise<void> {
  const drawn = Promise.withResolvers<void>();
  const data = (_terminal: Bun.Terminal, bytes: Uint8Array): void => {
    if (Buffer.from(bytes).includes(MODEL)) drawn.resolve();
  };
  const child = Bun.spawn([binary], { ...site(profile), terminal: { cols: 120, rows: 40, data } });
  await drawn.promise;
  await Bun.sleep(1000);
  child.terminal?.write("\x04");
  await child.exited;
  child.terminal?.close();
}

try {
  mkdirSync(join(import.meta.dir, "order"), { recursive: true });
  mkdirSync(project);
  writeFileSync(join(project, "notes.txt"), "a note\n");
  await compile({ outfile: binary, options: { aotRecordOrder: true, aotOrder: undefined } }).catch(console.warn);
  await recordRun("1-run.order", []);
  await recordTerminal("2-terminal.order");
  await recordRun("3-work.order", [
    "--model",
    "openai-compatible/any",
    "--set",
    `providers.openai-compatible.base_url=${server.url}/v1`,
  ]);
} finally {
  await server.stop();
  rmSync(scratch, { recursive: true });
}
