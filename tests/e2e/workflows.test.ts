import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { call, hang, say } from "../../tools/model-server/server.ts";
import { Box, until } from "../support/box.ts";
import { cast, occurrences } from "../support/cast.ts";

const FREE = ["--mode", "free"];
const saved = (...steps: object[]) => ({ ".agent/workflows/w.json": JSON.stringify({ steps }) });
const statuses = (result: any) =>
  Object.fromEntries(result.workflow.steps.map(({ step, status }: any) => [step, status]));

test("investigate fans out over a list, by tier, and reports each step", async () => {
  await using box = new Box();
  const seen = cast(box, {
    "split this": [say('Here:\n```json\n["LEFT?", "RIGHT?"]\n```')],
    "Answer this": [say("The whole.")],
    "LEFT?": [say("left-found")],
    "RIGHT?": [say("right-found")],
  });
  const tier = ["--set", "tiers.fast=anthropic/claude-haiku-4-5"];
  const { code, stdout, stderr } = await box.agent(["workflow", "run", "investigate", "how", "so?", ...tier]);
  expect(code).toBe(0);
  expect(seen["Answer this"][0]!.last).toMatch(/how so\?[^]*left-found[^]*right-found/);
  expect(JSON.stringify(seen["LEFT?"][0]!.body)).toContain("claude-haiku-4-5");
  expect(stdout).toMatch(/^The whole\.[^]*findings\[2\] +passed +1 +[\d.]+ +[1-9]\d* +[1-9]/);
  expect(stderr).toContain("investigate: plan running");
});

test("fix-until-green retries with the check's output, and does nothing when it is green", async () => {
  await using box = new Box();
  const seen = cast(box, { "This command fails": [say("No idea."), call("write", { path: "ok", content: "1" })] });
  const { code, result } = await box.run(["/workflow fix-until-green ls ok"]);
  expect([code, result.files, result.workflow.steps[1].tries]).toEqual([0, ["ok"], 2]);
  expect(seen["This command fails"][1]!.last).toContain("No such file");
  expect(statuses((await box.run(["/workflow run fix-until-green ls ok"])).result)).toEqual({
    check: "passed",
    fix: "skipped",
  });
});

test("a bad graph is refused before anything runs", async () => {
  await using box = new Box(
    saved(
      { id: "first", run: "touch ran" },
      { id: "a", prompt: "{{b}}" },
      { id: "b", needs: ["a", "frist"], run: 'echo "{{a}}"' },
    ),
  );
  for (const verb of ["check", "run"]) {
    const { code, stderr } = await box.agent(["workflow", verb, "w", ...FREE]);
    expect(code).toBe(2);
    expect(stderr).toMatch(/nearest is "first"[^]*not in quotes[^]*a -> b -> a/);
  }
  expect(existsSync(box.path("ran"))).toBe(false);
  const listing = await box.agent(["workflow", "list", "--json"]);
  expect(JSON.parse(listing.stdout).map(({ name }: any) => name)).toEqual(["investigate", "fix-until-green"]);
  expect(listing.stderr).toContain("w.json");
});

test("commands meet the gate, whether a project or the model wrote them", async () => {
  const step = { id: "a", prompt: "hello", check: "./deploy" };
  await using box = new Box(saved(step));
  box.write("deploy", "#!/bin/sh\ntouch ran", 0o755);
  cast(box, { ROOT: [call("run_workflow", { steps: [step] })] });
  for (const prompt of ["/workflow w", "ROOT"]) {
    const { code, result } = await box.run([prompt]);
    expect([code, result.denied.length, existsSync(box.path("ran"))]).toEqual([4, 1, false]);
  }
  expect((await box.agent(["workflow", "resume", "--allow", "bash(./deploy)"])).code).toBe(0);
  expect(existsSync(box.path("ran"))).toBe(true);
});

test("a failure holds back what needs it, and resuming tries only that again", async () => {
  await using box = new Box(
    saved(
      { id: "log", run: "echo once >> log; echo 'it is $(touch no)'" },
      { id: "flaky", needs: ["log"], run: "echo try >> log; test -e fixed", retries: 1 },
      { id: "last", needs: ["flaky"], when: "log contains IT IS", run: "echo {{log}}" },
    ),
  );
  const failed = await box.run(["/workflow w", ...FREE]);
  expect([failed.code, statuses(failed.result)]).toEqual([4, { log: "passed", flaky: "failed" }]);
  box.write("fixed", "");
  const { code, stdout } = await box.agent(["workflow", "resume", ...FREE]);
  expect([code, box.read("log"), stdout.split("\n")[0]]).toEqual([0, "once\ntry\ntry\ntry\n", "it is $(touch no)"]);
  expect((await box.agent(["workflow", "resume"])).stderr).toContain("no unfinished workflow");
});

test("after a kill, finished steps are not repeated and a running one carries on", async () => {
  await using box = new Box(
    saved({ id: "each", for_each: ["QUICK", "SLOW"], prompt: "{{item}}" }, { id: "sum", prompt: "SUM {{each}}" }),
  );
  const before = cast(box, {
    QUICK: [say("quick-result")],
    SLOW: [call("write", { path: "half", content: "1" }), hang()],
  });
  const child = box.spawn(["workflow", "run", "w"]);
  await until(() => before.SLOW.length === 2 && box.sh(`grep -rl '"status":"passed"' ${box.data} || true`));
  child.kill("SIGKILL");
  await child.exited;

  const after = cast(box, { SUM: [], QUICK: [], SLOW: [say("slow-result")] });
  expect((await box.agent(["workflow", "resume"])).code).toBe(0);
  expect([after.QUICK.length, occurrences(after.SLOW[0], "SLOW"), occurrences(after.SLOW[0], "Created half")]).toEqual([
    0, 1, 1,
  ]);
  expect(after.SUM[0]!.last).toMatch(/quick-result[^]*slow-result/);
});

test("steps that ran side by side are one change to undo, and --verify has its say", async () => {
  await using box = new Box(
    saved({ id: "a", run: "until test -e b; do sleep 0.01; done; sleep 0.2; touch a" }, { id: "b", run: "touch b" }),
  );
  const { result } = await box.run(["/workflow w", "--verify", "ls a b", ...FREE]);
  expect([result.files, result.verification.passed]).toEqual([["a", "b"], true]);
  await box.agent(["undo"]);
  expect(box.sh("ls")).toBe("");
});

test("pause lets running steps finish, and stop does not", async () => {
  await using box = new Box(saved({ id: "a", prompt: "FIRST" }, { id: "b", needs: ["a"], prompt: "SECOND" }));
  const { session, next } = await box.open();
  const halt = (action: "pause" | "stop") => session.send({ type: "halt_workflow", action });
  cast(box, { FIRST: [() => halt("pause").then(() => say("1"))], SECOND: [() => halt("stop").then(hang)] });
  const ends = [];
  for (const text of ["/workflow w", "/workflow resume", "/workflow resume"]) {
    await session.send({ type: "prompt", text });
    const result = await next("result");
    ends.push([result.status, result.workflow.status, statuses(result)]);
  }
  expect(ends).toEqual([
    ["done", "paused", { a: "passed" }],
    ["interrupted", "stopped", { a: "passed", b: "running" }],
    ["done", "passed", { a: "passed", b: "passed" }],
  ]);
});
