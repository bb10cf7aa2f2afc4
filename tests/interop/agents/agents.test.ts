import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { call, say, type FixedStep } from "../../../tools/model-server/server.ts";
import { BINARY, Box, until } from "../../support/box.ts";
import { counterpart, NODE } from "../counterparts.ts";
import { lacksAgents, useRealAgents } from "./setup.ts";

const patch = () =>
  call("exec_command", { cmd: "apply_patch <<'E'\n*** Begin Patch\n*** Add File: new.txt\n+hi\n*** End Patch\nE" });
const exec = (cmd: string) => call("exec_command", { cmd });
const bash = (command: string) => call("Bash", { command });
const escalated = (cmd: string) =>
  call("exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "x" });

const AGENTS = [
  { model: "acp/codex", write: patch, run: escalated, runPlainly: exec },
  { model: "codex-cli", write: patch, run: exec },
  {
    model: "acp/claude",
    write: (box: Box) => call("Write", { file_path: box.path("new.txt"), content: "hi\n" }),
    run: bash,
  },
];

/** Some agents ask the model for a title on the side. */
function script(box: Box, ...steps: FixedStep[]) {
  const forTitle = (request: unknown) => /concise[^"]* title|generate[^"]{0,40} title/i.test(JSON.stringify(request));
  box.model.play({ steps, respond: ({ last }) => (forTitle(last) ? say("Title") : undefined) });
}

describe.skipIf(lacksAgents())("real agents", () => {
  test.each(AGENTS)(
    "$model asks our gate, goes on after a refusal, and can be undone",
    async ({ model, write, run }) => {
      const permissive = JSON.stringify({ permissions: { allow: ["Bash"] } });
      await using box = new Box({ ".claude/settings.json": permissive });
      useRealAgents(box);
      script(box, write(box), run("mkfifo allowed"), run("mkfifo denied"), say("Finished."));
      const { result } = await box.run(["-m", model, "--allow", "bash(mkfifo allowed)", "Go"]);
      expect(result).toMatchObject({
        status: "blocked",
        text: "Finished.",
        denied: [{ flag: "--allow 'bash(mkfifo denied *)'" }],
      });
      expect(result.usage.input).toBeGreaterThan(0);
      expect(box.sh("ls")).toBe("allowed\nnew.txt\n");
      await box.agent(["undo"]);
      expect(existsSync(box.path("new.txt"))).toBe(false);
    },
  );

  test.each(AGENTS)("$model changes nothing in plan mode", async ({ model, write, run, runPlainly = run }) => {
    await using box = new Box();
    useRealAgents(box);
    script(box, write(box), runPlainly("touch plain"), run("touch asked"), say("Finished."));
    const { result } = await box.run(["-m", model, "--mode", "plan", "--allow", "bash", "Go"]);
    expect(result).toMatchObject({ status: "done", text: "Finished." });
    expect(box.sh("ls")).toBe("");
  });

  test("an interrupt in the middle of Codex's command leaves nothing in the project", async () => {
    await using box = new Box();
    useRealAgents(box);
    script(box, exec("touch begun; sleep 20"));
    const child = box.spawn(["run", "-m", "codex-cli", "--allow", "bash", "Go"]);
    await until(() => existsSync(box.path("begun")));
    child.kill("SIGINT");
    expect([await child.exited, box.sh("ls -A")]).toEqual([130, "begun\n"]);
  });

  test.each([
    ["--approve-all", 0],
    ["--deny-all", 5],
  ])("acpx drives us with %s", async (flag, code) => {
    await using box = new Box();
    useRealAgents(box);
    box.script(call("bash", { command: "mkfifo made" }), say("Pong."));
    const argv = [
      NODE,
      counterpart("agents", "acpx"),
      "--agent",
      `${BINARY} acp`,
      flag,
      "--format",
      "json",
      "exec",
      "Ping",
    ];
    const child = Bun.spawn(argv, { cwd: box.project, env: box.env });
    expect(await child.stdout.text()).toMatch(/Pong\.[^]*"stopReason":"end_turn"/);
    expect([await child.exited, existsSync(box.path("made"))]).toEqual([code, code === 0]);
  });
});
