import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { call, say } from "../../tools/model-server/server.ts";
import { Box, DUMMY_KEY, until } from "../support/box.ts";
import { lacking } from "../support/needs.ts";
import { alive, bash, lacksMounts, read, turn } from "../support/tools.ts";

const pidsIn = (box: Box) => box.read("pids").trim().split("\n");

test("a command returns when its shell does, and what it left ends with the session", async () => {
  await using box = new Box();
  const { tools } = await turn(box, [
    bash("sleep 600 & echo $! >>pids; echo started"),
    bash("while :; do sleep 0.02; echo tick; done & echo $! >>pids; echo started"),
    bash("kill -0 $(cat pids)"),
  ]);
  expect(tools.map(({ ok }) => ok)).toEqual([true, true, true]);
  for (const { output } of tools.slice(0, 2)) expect(output).toMatch(/^started\n[^]*left running is job \d/);
  expect(pidsIn(box).filter(alive)).toEqual([]);
});

test("a helper that has ended and awaits its reaping is no job", async () => {
  await using box = new Box();
  const unreaped = "exit if fork; exit unless fork; setsid; close STDOUT; close STDERR; sleep 2";
  const { last } = await turn(box, [bash(`perl -MPOSIX -e '${unreaped}'; echo built`)]);
  expect(last.output).toBe("built\n");
});

const STUBBORN = `(trap '' TERM; sleep 600 & echo $! >>pids; wait) & setsid sleep 600 & echo $! >>pids; echo so far; wait`;

test("a timeout ends the whole tree, and gives the output so far", async () => {
  await using box = new Box();
  const { last } = await turn(box, [bash(STUBBORN, { timeout: 1 })]);
  expect(last).toMatchObject({ ok: false, output: expect.stringMatching(/^so far\n\[Timed out after 1 s/) });
  await until(() => !pidsIn(box).some(alive));
});

test("an interrupt ends the whole tree, and gives the output so far", async () => {
  await using box = new Box();
  box.script(bash(STUBBORN));
  const { session, next } = await box.open({ config: { mode: "free" } });
  await session.send({ type: "prompt", text: "go" });
  expect((await next("tool_progress")).delta).toBe("so far\n");
  await session.send({ type: "interrupt" });
  expect((await next("tool_end")).output).toStartWith("so far\n[Interrupted");
  await until(() => !pidsIn(box).some(alive));
});

test("commands die with the agent, even if it is killed", async () => {
  await using box = new Box();
  box.script(bash("sleep 600 & echo $! >>pids; sleep 0.3; touch ready; wait"));
  const agent = box.spawn(["run", "--mode", "free", "go"]);
  await until(() => existsSync(box.path("ready")));
  expect(pidsIn(box).some(alive)).toBe(true);
  agent.kill("SIGKILL");
  await until(() => !pidsIn(box).some(alive));
});

test("a command that has only just begun ends too when the agent is killed", async () => {
  await using box = new Box();
  await turn(box, [bash("true"), bash("sleep 0.02; echo $$ >pid; kill -9 $PPID; sleep 60")]);
  await until(() => !alive(box.read("pid")));
});

test.skipIf(lacking("git", Bun.which("git")))("no editor or pager opens", async () => {
  await using box = new Box({ f: "1" });
  box.write("~/opens", "#!/bin/sh\ntouch ~/opened\n", 0o755);
  box.sh("git init -q; git config user.name t; git config user.email t@example.com; git config core.editor ~/opens");
  box.sh("git add f; git commit -qm first; echo 2 >f");
  const env = Object.fromEntries(
    ["EDITOR", "VISUAL", "PAGER", "GIT_EDITOR"].map((name) => [name, box.path("~/opens")]),
  );
  const { tools } = await turn(box, [bash("git commit -a"), bash("git -p log")], { env });
  expect(tools).toMatchObject([{ ok: false }, { ok: true, output: expect.stringContaining("first") }]);
  expect(existsSync(box.path("~/opened"))).toBe(false);
});

test.skipIf(lacking("script", Bun.which("script")))("a command cannot reach the user's terminal", async () => {
  await using box = new Box();
  box.script(bash("read -p Password: secret </dev/tty"), say("Done."));
  const wrapper = ["sh", "-c", 'script -qec "true </dev/tty && $* >events" /dev/null', "sh"];
  const { stdout } = await box.agent(["run", "--mode", "free", "go"], { wrapper });
  expect(box.read("events")).toContain("prompts are unavailable");
  expect(stdout).toBe("");
});

test("commands reach the shell as they are, with no input", async () => {
  await using box = new Box({ "notes.txt": "noted\n" });
  const commands = [
    "echo hi | cat",
    "cat < notes.txt",
    "cat <<'EOF'\n$a \"b\" `c`\nEOF",
    `[ a != b ] && echo {1,2} "it's" '"q"' $# # comment`,
    "echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr",
  ];
  const { outputs } = await turn(box, [bash("cat"), ...commands.map((command) => bash(command))], { stdin: "pipe" });
  expect(outputs).toEqual(["(no output)", "hi\n", "noted\n", '$a "b" `c`\n', `1 2 it's "q" 0\n`, "1\n2\n3\n4\n"]);
});

test("a flood gives its start, its end and a capped log, in little memory", async () => {
  await using box = new Box();
  const peak = "grep VmHWM /proc/$PPID/status";
  const flood = "echo first; yes 'a line of output' | head -c 300000000; echo; echo 'error: last' >&2";
  const { outputs } = await turn(box, [bash(peak), bash(flood), bash(`${peak} # again`)]);
  const [, count, path] = /^first\n[^]*\[(\d+) characters left out\. .* in (\S+):[^]*\nerror: last\n$/.exec(
    outputs[1]!,
  )!;
  expect(Number(count)).toBeGreaterThan(299_900_000);
  expect(statSync(path!).size).toBeLessThanOrEqual(8e6);
  const kilobytes = (text: string) => Number(/\d+/.exec(text)![0]);
  expect(kilobytes(outputs[2]!) - kilobytes(outputs[0]!)).toBeLessThan(50_000);
});

test("characters and escapes that are split across chunks come out clean", async () => {
  await using box = new Box();
  const pieces = [String.raw`\346\274`, String.raw`\242\033[3`, String.raw`1mred\033[0m\0\a\r`, String.raw`\nend`];
  const { last } = await turn(box, [bash(pieces.map((piece) => `printf '${piece}'`).join("; sleep 0.03; "))]);
  expect(last.output).toBe("漢red\nend");
});

test("commands get the user's variables, without the provider's key", async () => {
  await using box = new Box();
  const { last } = await turn(box, [bash("env")], { env: { MINE: "kept" } });
  expect(last.output.split("\n")).toEqual(
    expect.arrayContaining(["MINE=kept", `HOME=${box.home}`, `PATH=${box.env.PATH}`]),
  );
  expect(last.output).not.toMatch(/ANTHROPIC_API_KEY|NODE_ENV/);
});

test("logs are redacted, and an unsaved run leaves none", async () => {
  await using box = new Box({ key: DUMMY_KEY });
  const noisy = bash("seq 20000; head -c 20 key; sleep 0.03; tail -c +21 key; echo; seq 20000");
  const log = box.read(/is in (\S+):/.exec((await turn(box, [noisy])).last.output)![1]!);
  expect(log).toMatch(/\n20000\n\[REDACTED[^\n]*\]\n1\n/);

  const env = { TMPDIR: box.path("~/tmp"), AGENT_DATA_DIR: box.path("~/unused") };
  mkdirSync(env.TMPDIR);
  const { outputs, result } = await turn(box, [noisy, bash("ls $TMPDIR; touch made")], { env, args: ["--no-save"] });
  expect(outputs[1]).toStartWith("agent-output-");
  expect([readdirSync(env.TMPDIR), existsSync(env.AGENT_DATA_DIR), result.files]).toEqual([[], false, ["made"]]);
});

test("background jobs are listed, read and killed", async () => {
  await using box = new Box();
  const { outputs } = await turn(box, [
    bash("until [ -e go ]; do sleep 0.01; done; echo went; exit 7", { background: true }),
    bash("exec sleep 600", { background: true }),
    call("use_tool", { name: "job_list" }),
    bash("touch go"),
    call("job_output", { id: 1, wait: 30 }),
    call("job_kill", { id: "2" }),
    call("job_output", { id: "9" }),
  ]);
  expect(outputs[0]).toContain("background as job 1");
  expect(outputs[2]).toMatch(/^Job 1 \(until.*running\nJob 2 \(exec sleep 600\): running$/);
  expect(outputs.slice(4)).toEqual([
    "went\n[Job 1: exit code 7]",
    "[Job 2: stopped by the agent]",
    "There is no job 9. The jobs are: 1, 2.",
  ]);
});

test("the user can run a command for the model to hear of, and send one to the background", async () => {
  await using box = new Box();
  const { session, next } = await box.open({ config: { mode: "free" } });
  expect(await session.send({ type: "shell", command: "echo $((6 * 7))" })).toMatchObject({
    exitCode: 0,
    output: "42\n",
  });
  box.script(bash("echo up; sleep 600"), say("Done."));
  await session.send({ type: "prompt", text: "go" });
  await next("tool_progress");
  expect(await session.send({ type: "background" })).toEqual({ moved: 1 });
  expect(await next("tool_end")).toMatchObject({ ok: true, details: { job: "1" } });
  expect(JSON.stringify(box.bodies()[0].messages)).toContain(String.raw`$ echo $((6 * 7))\n42`);

  const running = session.send({ type: "shell", command: "echo up; sleep 600" });
  await next("tool_progress");
  await session.send({ type: "stop_shell" });
  expect((await running).output).toContain("Interrupted");
});

test("the checklist is kept with the session", async () => {
  await using box = new Box();
  await turn(box, [call("todo", { items: [{ text: "look", status: "done" }, { text: "fix" }] })]);
  const { last } = await turn(box, [call("todo", {})], { args: ["-c"] });
  expect(last).toMatchObject({ output: "[x] look\n[ ] fix", details: { kind: "todo" } });
});

test.each([[[]], [["--no-save"]]])("a log is read without asking in the default mode %j", async (args) => {
  await using box = new Box({ long: "line\n".repeat(20_000) });
  box.script(
    bash("cat long"),
    async ({ body }) => read(/is in (\S+):/.exec(JSON.stringify(body))![1]!, { limit: 1 }),
    say("Done."),
  );
  const { code, tools } = await box.run([...args, "go"]);
  expect([code, tools[1].output]).toEqual([0, expect.stringMatching(/^1\tline\n/)]);
});

test.skipIf(lacksMounts())("a machine without bash uses sh", async () => {
  await using box = new Box({ empty: "" });
  const wrapper = ["unshare", "-rm", "sh", "-c", 'mount --bind empty "$(command -v bash)" && exec "$@"', "sh"];
  expect((await turn(box, [bash("echo $0")], { wrapper })).last.output).toBe("/bin/sh\n");
});
