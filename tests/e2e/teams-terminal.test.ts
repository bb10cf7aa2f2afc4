import { expect, test } from "bun:test";
import { call, calls, hang, say } from "../../tools/model-server/server.ts";
import { Box, until } from "../support/box.ts";
import { cast, occurrences } from "../support/cast.ts";
import { Terminal } from "../support/terminal.ts";

const write = (path: string) => call("write", { path, content: "1" });

test("the terminal shows the check, the verifier, the goal and the agents", async () => {
  await using box = new Box();
  cast(box, {
    "<request>": [say("It is there.\nVERDICT: accept")],
    FENCE: [
      call("update_goal", { status: "met", reason: "Painted." }),
      say("Too soon."),
      write("ok"),
      say("All white."),
    ],
  });
  const terminal = await Terminal.open(box, ["--verify", "ls ok", "--set", "verifier.enabled=true"]);
  await terminal.ask("/goal FENCE", "Goal met: Painted.");
  expect(terminal.text).toMatch(/Check failed: ls ok[^]*Check passed: ls ok[^]*Verifier: accept/);
  await terminal.ask("/agents", /explorer.*built-in/);
});

test("the terminal shows attempts, and the one that was applied", async () => {
  await using box = new Box();
  box.sh("git init -q");
  box.model.play({
    respond: ({ system, texts }) =>
      /\/2 /.test(system) ? hang() : texts.join().includes("Created") ? say("Made it.") : write("ok"),
  });
  const terminal = await Terminal.open(box, ["--verify", "ls ok", "--set", "verify.attempts=2"]);
  await terminal.ask("go", "Made it.");
  expect(terminal.text).toMatch(/attempt-1 passed[^]*attempt-2 cancelled/);
  expect(box.read("ok")).toBe("1");
});

test("a child's approval comes with its name, and a killed team resumes in the terminal", async () => {
  await using box = new Box();
  const before = cast(box, {
    ROOT: [
      calls(call("delegate", { task: "LOOK" })),
      call("spawn_agent", { name: "ann", task: "ANN" }),
      call("wait_agent"),
      hang(),
    ],
    LOOK: [say("Looked.")],
    ANN: [call("bash", { command: "./deploy" })],
  });
  const first = await Terminal.open(box);
  first.type("ROOT\r");
  await first.sees(/ann.*\n(?:.*\n)*.*\.\/deploy/);
  await until(() => before.ROOT.length === 3);
  first.child.kill("SIGKILL");
  await first.child.exited;

  const after = cast(box, { ROOT: [call("wait_agent"), say("Team finished.")], ANN: [say("ann-result")] });
  const second = await Terminal.open(box, ["-c"]);
  await second.ask("go on", "Team finished.");
  expect(occurrences(after.ROOT.at(-1), "ann-result")).toBe(1);
});

test("a workflow shows its progress, pauses and resumes", async () => {
  const steps = [
    { id: "one", prompt: "FIRST" },
    { id: "two", needs: ["one"], prompt: "SECOND" },
  ];
  await using box = new Box({ ".agent/workflows/w.json": JSON.stringify({ steps }) });
  const terminal = await Terminal.open(box);
  const seen = cast(box, { FIRST: [() => terminal.sees("to pause").then(() => say("1"))], SECOND: [] });
  terminal.type("/workflow w\r");
  await terminal.sees("w: one running");
  await terminal.ask("/workflow pause", "Workflow w paused");
  expect(seen.SECOND).toEqual([]);
  await terminal.ask("/workflow resume", /two +passed +1/);
  expect(seen.FIRST).toHaveLength(1);
});
