/** What is destroyed out of sight: repositories, files too large to copy first, and files between turns. */
import { expect, test } from "bun:test";
import { existsSync, readFileSync, statSync } from "node:fs";
import { call, say } from "../../tools/model-server/server.ts";
import { Box, until } from "../support/box.ts";
import { lacking } from "../support/needs.ts";
import { prompt, serve } from "../support/serve.ts";
import { bash, turn } from "../support/tools.ts";

const lacksGit = lacking("git", Bun.which("git"));
const GIT = "git -c user.name=t -c user.email=t@example.com";
const RESCUE = ["undo", "--background"];
const STATE = "git fsck 2>&1; git log --all --format=%H%d; git stash list; git status -s";

function script(box: Box, text: string) {
  box.write("~/script", text);
  return turn(box, [bash("sh ~/script")]);
}

function repository() {
  const box = new Box({ a: "1" });
  box.sh(`git init -q; git add a; ${GIT} commit -qm packed; git gc -q; echo 2 >a; ${GIT} commit -qam loose`);
  box.sh(`git branch side; echo 3 >a; ${GIT} stash -q; echo 4 >b; git add b`);
  return box;
}

test
  .skipIf(lacksGit)
  .each([
    "rm -rf .git",
    `rm -rf .git; git init -qb new; git add a; ${GIT} commit -qm again; git gc -q`,
    "rm -f .git/objects/pack/*.pack",
  ])("the repository comes back after a script's %s", async (text) => {
  await using box = repository();
  await script(box, "true");
  box.sh(`${GIT} commit -qm later; echo 5 >c; git add c`);
  const state = box.sh(STATE);
  expect(state).toContain("stash@{0}");
  expect((await script(box, text)).stdout).toMatch(/Data in .git was removed[^]*"files":\[\]/);
  const asked = await box.agent(["undo"]);
  expect([asked.code, asked.stdout]).toEqual([4, expect.stringContaining("Would restore:\n  .git/\n")]);
  expect([(await box.agent(["undo", "--all"])).code, box.sh(STATE)]).toEqual([0, state]);
  await script(box, `${GIT} commit -qm more; git gc -q`);
  expect((await box.agent(["undo"])).stderr).toContain("nothing to undo");
});

test.skipIf(lacksGit).each(["rm -rf libs", "rm -rf libs/one/.git", "mv libs ~/away; ln -s ~/away libs"])(
  "a repository inside the project comes back after a script's %s",
  async (text) => {
    await using box = repository();
    await script(box, "true");
    box.sh("mkdir -p libs/one; cp -a .git a b libs/one");
    const state = () => box.sh(`cd libs/one; ls -A; ${STATE}`);
    const before = state();
    expect((await script(box, text)).stdout).toContain("Data in .git was removed");
    expect((await box.agent(["undo"])).stdout).toContain("  libs/one/.git/\n");
    box.sh("rm -rf ~/away");
    expect([(await box.agent(["undo", "--all"])).code, state()]).toEqual([0, before]);
    // What the user removes is no loss to record.
    await script(box, "true");
    box.sh("rm -rf libs");
    expect((await script(box, "true")).stdout).not.toContain("Data in .git was removed");
  },
);

test.skipIf(lacksGit)("the repository comes back after a kill", async () => {
  await using box = repository();
  const state = box.sh(STATE);
  box.write("~/script", "rm -rf .git; touch ~/begun; sleep 20");
  box.script(bash("sh ~/script"));
  const agent = box.spawn(["run", "--mode", "free", "go"]);
  await until(() => existsSync(box.path("~/begun")));
  agent.kill("SIGKILL");
  await agent.exited;
  await box.agent(["undo", "--all"]);
  expect(box.sh(STATE)).toBe(state);
});

test.skipIf(lacksGit)("an object that was overwritten in place is not passed off as the old one", async () => {
  await using box = repository();
  await script(box, "for f in .git/objects/pack/*.pack; do chmod +w $f; echo junk >$f; done; rm -rf .git");
  expect((await box.agent(["undo", "--all"])).stdout).toMatch(/Not covered:\n.*\.pack \(it was overwritten in place/);
  expect(box.sh("ls .git/objects/pack")).not.toContain(".pack");
});

test("a large file comes back if it was removed or replaced, and never with what was written into it", async () => {
  await using box = new Box();
  const content = (name: string) => name.padEnd(10_000_001, ".");
  for (const name of ["removed", "replaced", "written", "kept"]) box.write(name, content(name));
  const { ctimeMs } = statSync(box.path("kept"));
  await script(box, "rm removed; cat kept kept >t; mv t replaced; printf X 1<>written; rm written");
  expect((await box.agent(["undo", "--all"])).stdout).toContain("Not covered:\n  written");
  for (const name of ["removed", "replaced"]) expect(readFileSync(box.path(name), "utf8") === content(name)).toBe(true);
  expect(existsSync(box.path("written"))).toBe(false);
  expect(statSync(box.path("kept"))).toMatchObject({ ctimeMs, nlink: 1 });
  await box.agent(["undo", "--redo"]);
  expect([existsSync(box.path("removed")), statSync(box.path("replaced")).size]).toEqual([false, 20_000_002]);
});

test.skipIf(lacksGit)(
  "another session's command does not drop the copy of a repository that has just gone",
  async () => {
    await using box = repository();
    const state = box.sh(STATE);
    box.write("~/first", "rm -rf .git; touch ~/begun; until [ -e ~/go ]; do sleep 0.01; done");
    const first = turn(box, [bash("sh ~/first")]);
    await until(() => existsSync(box.path("~/begun")));
    await script(box, "true");
    box.script(say("Done."));
    box.write("~/go", "");
    await first;
    expect([(await box.agent(["undo", ".git"])).code, box.sh(STATE)]).toEqual([0, state]);
  },
);

/** A session whose turn has ended, and has left `command` running until `~/go` is there. */
async function withJob(box: Box, command: string) {
  box.write("~/wait", "until [ -e ~/go ]; do sleep 0.01; done");
  box.env.AGENT_MODE = "free";
  const served = await serve(box, ["--port", "0"]);
  const id = await served.open();
  box.script(bash(`sh ~/wait; ${command}`, { background: true }), say("Done."), say("Done."));
  await served.send(id, prompt("go"));
  await served.until(id, "result");
  return { served, id };
}

test.each(["rm a", "sh ~/remove"])("what a job's %s destroys after its turn comes back, if asked for", async (text) => {
  await using box = new Box({ a: "1", mine: "1", "~/remove": "rm a" });
  await withJob(box, text);
  box.write("mine", "2");
  box.write("~/go", "");
  await until(async () => (await box.agent([...RESCUE, "--dry-run"])).stdout.includes("  a\n"));
  expect([(await box.agent(RESCUE)).code, existsSync(box.path("a"))]).toEqual([4, false]);
  await box.agent([...RESCUE, "a"]);
  expect([box.read("a"), box.read("mine")]).toEqual(["1", "2"]);
});

test("what the user changes beside a job that has to be stopped is not the agent's", async () => {
  await using box = new Box({ mine: "1" });
  const { served, id } = await withJob(box, "true");
  box.write("mine", "2");
  await served.send(id, { type: "stop_job", id: "1" });
  await served.until(id, "job");
  await served.send(id, { type: "diff" });
  expect((await box.agent(["undo", "--all"])).stderr).toContain("nothing to undo");
});

test.each(["sh ~/server", "rm mine; sleep 60"])(
  "what the user writes beside %s is saved while that runs",
  async (text) => {
    await using box = new Box({ mine: "1", "~/server": "rm mine; sleep 60" });
    const { served, id } = await withJob(box, text);
    box.write("mine", "2");
    await until(async () => (await box.agent([...RESCUE, "--dry-run"])).stdout.includes("  mine\n"));
    box.write("~/go", "");
    await until(() => !existsSync(box.path("mine")));
    await served.send(id, { type: "undo", background: true, paths: ["mine"] });
    expect(box.read("mine")).toBe("2");
    await served.kill("SIGTERM");
    await box.agent([...RESCUE, "mine"]);
    expect(box.read("mine")).toBe("1");
  },
);

test.each(["stop_job", "the session's end"])(
  "what a server destroys comes back after %s, if asked for",
  async (end) => {
    await using box = new Box({ a: "1", mine: "1", "~/server": "rm a; sleep 60" });
    const { served, id } = await withJob(box, "sh ~/server");
    box.write("mine", "2");
    box.write("~/go", "");
    await until(() => !existsSync(box.path("a")));
    await (end === "stop_job" ? served.send(id, { type: "stop_job", id: "1" }) : served.kill("SIGTERM"));
    await until(async () => (await box.agent(["undo", "a"])).stderr.includes("--background"));
    expect([(await box.agent(RESCUE)).code, existsSync(box.path("a"))]).toEqual([4, false]);
    await box.agent([...RESCUE, "a"]);
    expect([box.read("a"), box.read("mine")]).toEqual(["1", "2"]);
    await box.agent(["undo", "--redo"]);
    expect(existsSync(box.path("a"))).toBe(false);
  },
);

test("a later turn's command keeps what a server has destroyed, and takes none of it for its own", async () => {
  await using box = new Box({ a: "1", b: "1", mine: "1", "~/server": "rm a; sleep 60", "~/script": "rm b" });
  const { served, id } = await withJob(box, "sh ~/server");
  const after = (await served.until(id, "result")).length;
  box.write("mine", "2");
  box.write("~/go", "");
  await until(() => !existsSync(box.path("a")));
  box.script(bash("sh ~/script"), say("Done."));
  await served.send(id, prompt("go"));
  expect((await served.until(id, "result", { after })).at(-1).files).toEqual(["b"]);
  await box.agent([...RESCUE, "a"]);
  await served.send(id, { type: "rewind", inferred: "take" });
  expect(["a", "b", "mine"].map((name) => box.read(name))).toEqual(["1", "1", "2"]);
});

const claudeHook = (event: string, more = {}) =>
  JSON.stringify({ hooks: { [event]: [{ hooks: [{ type: "command", command: "sh ~/hook", ...more }] }] } });
const ownHook = (event: string) => `[[hooks]]\nevent = "${event}"\ncommand = "sh ~/hook"\n`;

test.each([
  ["a resume", ownHook("session_start"), "{}"],
  ["an audit", ownHook("audit"), "{}"],
  ["the end", "", claudeHook("SessionEnd")],
  ["a prompt, unawaited", "", claudeHook("UserPromptSubmit", { async: true })],
])("what a hook destroys at %s comes back, and hides no turn", async (when, config, settings) => {
  await using box = new Box({ a: "1", b: "1", "~/hook": "rm -f a" });
  await turn(box, []);
  box.configure(config);
  box.write("~/.claude/settings.json", settings);
  const wait = when.includes("unawaited") ? [bash("sleep 0.3")] : [];
  expect((await turn(box, [...wait, bash("echo 2 >b")], { args: ["-c"] })).result.files).toEqual(["b"]);
  expect([(await box.agent(["undo"])).code, box.read("b"), existsSync(box.path("a"))]).toEqual([0, "1", false]);
  expect([(await box.agent([...RESCUE, "--all"])).code, box.read("a")]).toEqual([0, "1"]);
});

test("a command that only looks at a session, or goes back in it, runs no hook", async () => {
  await using box = new Box({ b: "1", "~/hook": "touch ~/ran" });
  await turn(box, [bash("echo 2 >b")]);
  box.configure(ownHook("session_start"));
  box.write("~/.claude/settings.json", claudeHook("SessionEnd"));
  for (const args of ["diff", "sessions show", "checkpoint x", "rewind"])
    expect([(await box.agent(args.split(" "))).code, existsSync(box.path("~/ran"))]).toEqual([0, false]);
});

test("what a hook changes on a call that only reads is part of the turn", async () => {
  await using box = new Box({ a: "1", "~/hook": "rm -f a" });
  box.configure(ownHook("post_tool_use"));
  expect((await turn(box, [call("glob", { pattern: "*" })])).result.files).toEqual(["a"]);
  await box.agent(["undo", "--all"]);
  expect(box.read("a")).toBe("1");
});

test("what a hook changes as a session starts is a turn of its own, and hides none at a resume", async () => {
  await using box = new Box({ a: "1", b: "1", "~/hook": "rm -f a; echo started >>log" });
  box.configure('[[hooks]]\nevent = "session_start"\ncommand = "sh ~/hook"\n');
  expect((await turn(box, [bash("echo 2 >b")])).result.files).toEqual(["b"]);
  await turn(box, [], { args: ["-c"] });
  expect([(await box.agent(["undo"])).code, box.read("b"), existsSync(box.path("a"))]).toEqual([0, "1", false]);
  await box.agent(["undo", "a"]);
  expect(box.read("a")).toBe("1");
});

test("a tree that two threads scan has each change found, and copied before the command", async () => {
  await using box = new Box();
  box.sh("mkdir d; cd d; seq 10000 30500 | xargs touch");
  const some = "d/*000";
  await script(box, "true");
  box.sh(`for f in ${some}; do echo mine >$f; done`);
  expect((await script(box, `rm ${some}`)).result.files).toHaveLength(21);
  await box.agent(["undo", "--all"]);
  expect(box.sh(`cat ${some}`)).toBe("mine\n".repeat(21));
});
