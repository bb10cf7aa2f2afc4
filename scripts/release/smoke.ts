/**
 * Takes a binary through what differs between platforms and kinds of build: `bun smoke.ts [EMULATOR...] BINARY`.
 * The end-to-end suite needs a POSIX machine of the binary's own kind; this does not.
 */
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { call, say, startModelServer, type Step } from "../../tools/model-server/server.ts";

const PASSED = /^(?:PATH|PATHEXT|SystemRoot|ProgramFiles|TEMP|LD_LIBRARY_PATH|WINE\w+)$/i;
const root = mkdtempSync(join(tmpdir(), "agent-smoke-"));
const [home, cwd] = [join(root, "home"), join(root, "project")];
const model = startModelServer({ steps: [] });
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED.test(name))),
  HOME: home,
  AGENT_MODEL: "anthropic/claude-sonnet-4-6",
  ANTHROPIC_BASE_URL: model.url,
  ANTHROPIC_API_KEY: "dummy-key-for-the-scripted-model",
};

async function agent(...args: string[]): Promise<string> {
  const child = Bun.spawn([...process.argv.slice(2), ...args], { cwd, env, stdin: "ignore", timeout: 120_000 });
  const output = await child.stdout.text();
  assert.equal(await child.exited, 0, `agent ${args.join(" ")}: ${output}`);
  return output;
}

/** What the tools answered. */
async function turn(flags: string[], ...steps: Step[]): Promise<string> {
  model.play({ steps: [...steps, say("Done.")] });
  const events = (await agent("run", ...flags, "Go.")).trim().split("\n");
  return events.filter((line) => line.includes('"tool_end"')).join("\n");
}

const CHECKS: Record<string, () => Promise<void>> = {
  "the embedded catalog": async () => assert.match(await agent("models", "--json"), /claude-sonnet/),
  "search, in a worker": async () => assert.match(await turn([], call("grep", { pattern: "al+pha" })), /a\.txt.*alpha/),
  "an edit, and its undoing": async () => {
    const edit = call("edit", { path: "src/a.txt", old_string: "alpha", new_string: "beta" });
    await turn([], call("read", { path: "src/a.txt" }), edit);
    assert.equal(readFileSync(join(cwd, "src/a.txt"), "utf8"), "beta\n");
    await agent("undo");
    assert.equal(readFileSync(join(cwd, "src/a.txt"), "utf8"), "alpha\n");
  },
  "a command, in a resumed session": async () => {
    assert.match(await turn(["-c", "--mode=free"], call("bash", { command: "echo 你好" })), /"ok":true.*你好/);
    assert.deepEqual(readdirSync(cwd), ["src"]);
  },
  "a command that never ends": async () => {
    assert.match(await turn(["--mode=free"], call("bash", { command: "sleep 600", timeout: 2 })), /Timed out/);
  },
  "a session in SQLite": async () => {
    await turn(["--store=sqlite:../sessions.db"]);
    assert.match(await agent("export", "--store=sqlite:../sessions.db", "--format=html"), /Done\./);
  },
};

mkdirSync(home);
mkdirSync(join(cwd, "src"), { recursive: true });
writeFileSync(join(cwd, "src/a.txt"), "alpha\n");
for (const [name, check] of Object.entries(CHECKS)) {
  try {
    await check();
    console.log(`ok: ${name}`);
  } catch (error) {
    console.log(`FAILED: ${name}: ${String(error).slice(0, 2000)}`);
    process.exitCode = 1;
  }
}
await model.stop();
rmSync(root, { recursive: true, force: true, maxRetries: 5 });
