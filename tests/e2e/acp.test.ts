import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { call, hang, httpError, say } from "../../tools/model-server/server.ts";
import { editor, schemaErrors } from "../support/acp.ts";
import { Box, until } from "../support/box.ts";

test("the schema check refuses a wrong message", () => {
  expect(schemaErrors("session/prompt", "result", { stopReason: "done" })).toHaveLength(1);
  expect(schemaErrors("session/update", "params", { sessionId: "a", update: { sessionUpdate: "plan" } })).toHaveLength(
    1,
  );
});

test("an editor sees thoughts, calls, diffs and the plan, and loads the session again by the start of its id", async () => {
  await using box = new Box({ "a.txt": "one\ntwo\n" });
  box.script(
    call("read", { path: "a.txt" }, { thinking: "Hm." }),
    call("edit", { path: "a.txt", old_string: "two", new_string: "2" }),
    call("todo", { items: [{ text: "Check", status: "done" }] }),
    say(["All ", "done."]),
  );
  const first = await editor(box);
  expect(first.hello.protocolVersion).toBe(1);
  const { sessionId } = await first.open();
  expect(await first.prompt(sessionId, "Fix it")).toEqual({ stopReason: "end_turn" });
  expect(first.said()).toBe("All done.");
  expect(first.of("agent_thought_chunk")[0].content.text).toBe("Hm.");
  expect(first.of("tool_call")[1]).toMatchObject({ kind: "edit", title: "Edit a.txt" });
  expect(first.of("tool_call_update")[1].content).toEqual([
    { type: "diff", path: box.path("a.txt"), oldText: "one\ntwo\n", newText: "one\n2\n" },
  ]);
  expect(first.of("plan")[0].entries).toMatchObject([{ content: "Check", status: "completed" }]);
  expect(first.of("available_commands_update")[0].availableCommands.map(({ name }: any) => name)).toContain("compact");
  await first.stdin.end();
  expect(await first.child.exited).toBe(0);

  const second = await editor(box);
  expect((await second.request("session/list", { cwd: box.project })).sessions).toMatchObject([
    { sessionId, title: "Fix it" },
  ]);
  const prefix = sessionId.slice(0, 6);
  await second.request("session/load", { sessionId: prefix, cwd: box.project, mcpServers: [] });
  expect(second.updates[0]).toMatchObject({ sessionId: prefix, content: { text: "Fix it" } });
  expect(second.said()).toBe("All done.");
  box.script(say("More."));
  await second.prompt(prefix, "Go on");
  expect(JSON.stringify(box.bodies()[0])).toContain("Fix it");
  await second.request("session/close", { sessionId: prefix });
  expect((await box.run(["-c", "Free again?"])).code).toBe(0);
});

test("permissions: only an option that was offered allows a call, and modes can be changed", async () => {
  await using box = new Box();
  const zed = await editor(box);
  const { sessionId, modes } = await zed.open();
  expect(modes.currentModeId).toBe("accept-edits");
  await zed.request("session/set_mode", { sessionId, modeId: "guarded" });
  const names = ["once", "deny", "invented", "cancelled"];
  box.script(...names.map((path) => call("write", { path, content: "x\n" })));
  zed.answers.push("once", "deny", "invented", { outcome: { outcome: "cancelled" } });
  await zed.prompt(sessionId, "Write");
  expect(names.filter((name) => existsSync(box.path(name)))).toEqual(["once"]);
  expect(zed.asked[0].toolCall.content[1]).toEqual({
    type: "diff",
    path: box.path("once"),
    oldText: null,
    newText: "x\n",
  });
  const { configOptions } = await zed.request("session/set_config_option", {
    sessionId,
    configId: "mode",
    value: "plan",
  });
  expect(configOptions[0].currentValue).toBe("plan");
  expect(zed.of("current_mode_update").map(({ currentModeId }) => currentModeId)).toEqual(["guarded", "plan"]);
});

test("questions are put as choices, or as a form", async () => {
  await using box = new Box();
  const zed = await editor(box, { capabilities: { elicitation: { form: {} } } });
  box.script(
    call("ask_user", { question: "Which?", options: ["red", "blue"] }),
    call("ask_user", { question: "Why?" }),
  );
  zed.answers.push("1", { action: "accept", content: { answer: "calm" } });
  await zed.prompt((await zed.open()).sessionId, "Ask");
  expect(JSON.stringify(box.bodies().at(-1))).toMatch(/answered: blue.*answered: calm/);
});

test("cancel ends a turn that waits for the model or for a permission, and the session goes on", async () => {
  await using box = new Box();
  const zed = await editor(box);
  const { sessionId } = await zed.open();
  box.script(hang(), call("bash", { command: "mkfifo made" }), say("Back."));
  zed.answers.push(new Promise(() => {}));
  for (const waiting of [() => box.bodies().length, () => zed.asked.length]) {
    const turn = zed.prompt(sessionId, "Go");
    await until(waiting);
    await zed.peer.notify("session/cancel", { sessionId });
    expect(await turn).toEqual({ stopReason: "cancelled" });
  }
  expect(await zed.prompt(sessionId, "Go")).toEqual({ stopReason: "end_turn" });
  expect(existsSync(box.path("made"))).toBe(false);
});

test("the editor's MCP servers, links and embedded files reach the model", async () => {
  await using box = new Box();
  const zed = await editor(box, { args: ["--mode", "free"], capabilities: { session: { notices: {} } } });
  const { sessionId } = await zed.open({
    mcpServers: [
      {
        name: "ide",
        command: process.execPath,
        args: [`${import.meta.dir}/../interop/mcp/official-server.ts`],
        env: [{ name: "A", value: "b" }],
      },
    ],
  });
  box.script(call("find_tool", { query: "ide" }));
  const prompt = [
    { type: "text", text: "Compare" },
    { type: "resource_link", name: "a", uri: "file:///work/a%20b.ts" },
    { type: "resource", resource: { uri: "file:///work/c.ts#L1:2", text: "unsaved text" } },
  ];
  await zed.request("session/prompt", { sessionId, prompt });
  expect(JSON.stringify(box.bodies()[0])).toMatch(/Compare \/work\/a b.ts \/work\/c.ts#L1:2.*unsaved text/);
  expect(zed.of("tool_call_update")[0].content[0].content.text).toContain("ide__");
});

test("requests that are piped in are answered before it exits", async () => {
  await using box = new Box();
  const request = { jsonrpc: "2.0", id: 0, method: "session/new", params: { cwd: box.project, mcpServers: [] } };
  const { code, stdout } = await box.agent(["acp"], { stdin: `\ufeffnonsense\r\n${JSON.stringify(request)}\r\n` });
  expect(code).toBe(0);
  expect(stdout).toMatch(/-32700.*\n.*"id":0,"result":\{"sessionId"/);
});

test("bad requests and failed turns get errors that say why", async () => {
  await using box = new Box();
  const zed = await editor(box, { args: ["--max-steps", "1"] });
  const { sessionId } = await zed.open();
  const failure = (request: Promise<unknown>) =>
    request.then(
      () => "",
      ({ code, message }) => `${code} ${message}`,
    );
  expect(await failure(zed.open({ cwd: "relative" }))).toMatch(/-32602 .*absolute/);
  expect(await failure(zed.open({ cwd: box.path("gone") }))).toMatch(/-32602 .*no directory/);
  expect(await failure(zed.request("session/load", { sessionId: "ffff", cwd: box.project }))).toMatch(/^-32002/);
  expect(await failure(zed.prompt("nope", "Hi"))).toMatch(/^-32002/);
  expect(await failure(zed.prompt(sessionId, " "))).toMatch(/-32602 .*empty/);
  expect(await failure(zed.request("session/prompt", { sessionId, prompt: [7] }))).toMatch(/^-32602/);
  expect(await failure(zed.request("session/set_mode", { sessionId, modeId: "x" }))).toMatch(/^-32602/);
  box.script(httpError(401, "Bad key."), call("glob", { pattern: "*" }));
  expect(await failure(zed.prompt(sessionId, "Hi"))).toMatch(/-32603 .*Bad key/);
  expect(await zed.prompt(sessionId, "Hi")).toEqual({ stopReason: "max_turn_requests" });
});
