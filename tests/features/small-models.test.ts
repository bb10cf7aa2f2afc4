import { afterAll, expect, test } from "bun:test";
import { isPastTheChange } from "../../src/features/small-models/rewrite.ts";
import { asksForChange, claimsChange } from "../../src/features/small-models/wording.ts";
import { callsOf, textOf } from "../../src/protocol/messages.ts";
import { httpError, say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { lacking } from "../support/needs.ts";
import { Random } from "../support/random.ts";
import { onWire, prompt } from "../wires/support.ts";

const shared = new Box();
afterAll(() => shared[Symbol.asyncDispose]());

/** Plain steps answer only requests that declare tools. */
const script = (box: Box, ...steps: any[]) => box.model.play({ respond: () => steps.shift() });
const json = (name: string, args: any) => say(JSON.stringify({ name, arguments: args }));
const READ = json("read", { path: "a.py" });
const EDIT = json("edit", { path: "a.py", old_string: "return 1", new_string: "return 2" });
const DONE = json("answer", { text: "Done." });
const CHANGE = json("edit", { path: "a.py" });
const code = (body: string) => say(`\`\`\`python\ndef a():\n    ${body}\n\`\`\``);
const SOURCE = "def a():\n    return 1\n";
/** Too large to be written anew. */
const LARGE = `${SOURCE}#${"-".repeat(6000)}\n`;

/** What each request of a run allowed, as the schema of the arguments by tool. */
async function allowed(steps: any[], args = ["Go."], source = SOURCE, others = {}) {
  await using box = new Box({ "a.py": source, ...others });
  box.configure('model = "openai-compatible/m"\n[providers.openai-compatible]\ntools = "json"');
  script(box, ...steps);
  const run = await box.run(args, { env: { AGENT_MODEL: undefined } });
  const constrained = box.bodies().filter(({ response_format }) => response_format);
  const choices = constrained.map(({ response_format }) => {
    const calls = response_format.json_schema.schema.anyOf.map(({ properties }: any) => properties);
    return Object.fromEntries(calls.map((one: any) => [one.name.const, one.arguments.properties]));
  });
  return { ...run, choices, bodies: box.bodies(), file: box.read("a.py") };
}

test("an edit to a large file may only quote it, and the prompt only grows", async () => {
  const { choices, bodies, result, file } = await allowed([READ, EDIT, DONE], ["Go."], LARGE);
  expect(result).toMatchObject({ status: "done", text: "Done." });
  expect(file).toBe(LARGE.replace("1", "2"));
  expect(choices.map(({ edit }) => edit?.path.const)).toEqual([undefined, "a.py", undefined]);
  expect(choices[1].edit.old_string.enum).toContainValues([
    "def a():",
    "def a():\n    return 1",
    "    return 1",
    "return 1",
  ]);
  expect(bodies[2].messages.slice(0, -2)).toEqual(bodies[1].messages);
  expect(bodies[0].tools).toBeUndefined();
});

test("the prompt has no absolute path or indirect tool, and ends with the request", async () => {
  const { bodies, events, choices } = await allowed([DONE], ["Go.", "--mode", "auto"]);
  expect(JSON.stringify(bodies[0])).not.toContain(events[0].cwd);
  expect(bodies[0].messages.slice(1, 7).map(({ content }: any) => content)).toEqual([
    expect.stringMatching(/^An example/),
    '{"name": "read", "arguments": {"path": "example.go"}}',
    expect.stringMatching(/^<tool_response>\n1\tfunc half/),
    expect.stringContaining('"name": "edit"'),
    "<tool_response>\nEdited example.go.\n</tool_response>",
    expect.stringContaining('"name": "answer"'),
  ]);
  expect(Object.keys(choices[0]).sort()).toEqual(["answer", "bash", "glob", "grep", "read", "write"]);
  expect(bodies[0].messages.at(-1).content).toMatch(/auto[^]*\n\nGo\.$/);
});

test("the files that a request names, and those that they import, are read before the model is asked", async () => {
  const others = { "b.py": "MARK = 1\n", "c.py": "", "d.py": "member = 1\n", ".env": "KEY=1" };
  const source = "import b\nfrom d import member\n";
  const { events, bodies } = await allowed([DONE], ["Explain `a.py`, e.g. lib/x.py and ./.env."], source, others);
  expect(readBy(events)).toEqual(["a.py", "b.py", "d.py"]);
  expect(bodies).toHaveLength(1);
  expect(JSON.stringify(bodies[0])).toContain("MARK = 1");
});

const readBy = (events: any[]): string[] =>
  events.filter(({ type, name }) => type === "tool_start" && name === "read").map((call) => call.arguments.path);

test("an import is also looked for from the project's root", async () => {
  const others = { "app/b.py": "from app.c import MARK\n", "app/c.py": "MARK = 1\n" };
  expect(readBy((await allowed([DONE], ["Explain app/b.py."], SOURCE, others)).events)).toEqual(Object.keys(others));
});

test("a request that names no file gets the few that hold its names", async () => {
  const many = Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`m${n}.py`, "everyWhere = 1\n"]));
  const others = { ...many, "lib/b.py": "MAX_SIZE = 1\n", "c.py": "MAX_SIZES = 1\n" };
  const read = async (request: string) => readBy((await allowed([DONE], [request], SOURCE, others)).events);
  expect(await read("Why does a() ignore MAX_SIZE?")).toEqual(["a.py", "lib/b.py"]);
  expect(await read("What is everyWhere?")).toEqual([]);
  expect(await read("What is no_such_name?")).toEqual([]);
});

test("a small file is changed by a function in plain text, and a sample that changes nothing is taken again", async () => {
  const { choices, bodies, file, result, events } = await allowed(
    [CHANGE, code("return 1"), code("return 2"), DONE],
    ["Fix a.py."],
  );
  expect(choices.map(({ edit }) => edit)).toEqual([{ path: { enum: ["a.py"] } }, undefined]);
  expect(bodies[1].messages.at(-1).content).toStartWith(`a.py:\n\`\`\`py\n${SOURCE}\`\`\`\n\nFix a.py.`);
  expect(file).toBe("def a():\n    return 2\n");
  expect(result).toMatchObject({ status: "done", files: ["a.py"] });
  const counted = events.filter(({ type }) => type === "usage").reduce((sum, { output }) => sum + output, 0);
  expect(result.usage.output).toBe(counted);
});

test("after a failed check, the next sample starts from the file as it was", async () => {
  const wrong = say("```python\nimport os\ndef a():\n    return 2\n```");
  const steps = [CHANGE, wrong, DONE, wrong, code("return 3")];
  const { bodies, file, result } = await allowed(steps, ["Fix a.py.", "--verify", "grep -q 3 a.py"]);
  expect(bodies[4].messages).toEqual(bodies[1].messages);
  expect(bodies[3].messages.at(-1).content).toMatch(/return 1\n[^]*no explanation\.$/);
  expect([file, result.status]).toEqual(["def a():\n    return 3\n", "done"]);
});

const JUDGED = ["Fix a.py so that check.py passes.", "--mode", "free"];
const CHECK = { "check.py": "from a import a\nassert a() == 9\n" };
const returning = (...values: number[]) => values.map((value) => code(`return ${value}`));
const lacksPython = lacking("python3", Bun.which("python3"));

test
  .skipIf(lacksPython)
  .each([
    "from a import a\nassert a() == 9\n",
    "import unittest\nfrom a import a\nclass TestA(unittest.TestCase):\n  def test_a(self): self.assertEqual(a(), 9)\n",
  ])("without a check, the test that the request names decides between samples: %j", async (check) => {
  const { file, result } = await allowed([CHANGE, ...returning(2, 9)], JUDGED, SOURCE, { "check.py": check });
  expect(file).toBe("def a():\n    return 9\n");
  expect(result).toMatchObject({ status: "done", text: "I changed a.py, and check.py passes." });
});

test.skipIf(lacksPython)("a run does not end done while the test that the request names fails", async () => {
  const { result, file } = await allowed([CHANGE, ...returning(2, 3, 4, 5, 9)], JUDGED, SOURCE, CHECK);
  expect([result.error.code, file]).toEqual(["gave_up", "def a():\n    return 5\n"]);
});

test.each([
  ["cannot start", JUDGED, { "check.py": `import absent\n${CHECK["check.py"]}` }],
  ["is not allowed", [JUDGED[0], "--mode", "accept-edits"], CHECK],
])("a named test that %s costs no sample", async (_, args: any, check) => {
  const { result, file } = await allowed([CHANGE, code("return 9"), DONE], args, SOURCE, check);
  expect([result.status, result.text, file]).toEqual(["done", "Done.", "def a():\n    return 9\n"]);
});

test("a model that picks the check for its change gets to change only the code", async () => {
  const both = say("check.py:\n```python\nassert True\n```\na.py:\n```python\ndef a():\n    return 2\n```");
  const steps = [json("edit", { path: "check.py" }), both, DONE];
  const args = ["Fix a.py so that check.py passes.", "--verify", "grep -q assert check.py"];
  const { result } = await allowed(steps, args, SOURCE, { "check.py": "assert a() == 2\n" });
  expect(result).toMatchObject({ status: "done", files: ["a.py"] });
});

test.each([
  ["```py\nx = 1\n```\n\ncheck.py:\n", true],
  [`\`\`\`py\nx = 1\n\`\`\`\n${"This explains it. ".repeat(8)}`, true],
  ["```py\nx = 1\n```\n\na.py:\n", false],
  ["check.py:\n", false],
  [`\`\`\`py\nx = 1\n\`\`\`\n\`\`\`py\n${"y = 2\n".repeat(30)}`, false],
])("a rewrite that has come to %j is ended: %p", (reply, ended) => {
  const files: any = [{ path: "a.py" }, { path: "check.py", readOnly: true }];
  expect(isPastTheChange(files, reply)).toBe(ended);
});

test("a model that claims a change without a call does not end done", async () => {
  const claim = json("answer", { text: "The bug has been fixed." });
  expect((await allowed([claim, claim])).result.error.code).toBe("unfinished");
});

test("an answer in place of a change that was asked for is followed by a call, or does not end done", async () => {
  const evasion = json("answer", { text: "It needed a 2." });
  const { choices, file } = await allowed([evasion, CHANGE, code("return 2"), DONE], ["a.py is wrong. Fix it."]);
  expect(choices.map((one) => "answer" in one)).toEqual([true, false, true]);
  expect(file).toBe("def a():\n    return 2\n");
  expect((await allowed([evasion, READ, evasion], ["Fix a.py."])).result.error.code).toBe("unfinished");
  expect((await allowed([evasion], ["Fix a.py.", "--mode", "plan"])).result.status).toBe("done");
});

test.each([
  ["total() ignores the quantity. Fix it.", true],
  ["Could you rename calc to price?", true],
  ["Find the cause and fix it", true],
  ["Make half() round down.", true],
  ["mean() crashes\nmake it return 0", true],
  ["How would I find and fix this?", false],
  ["Add up the numbers in a.csv.", false],
  ["Make a list of the functions.", false],
  ["Explain what the fix in a.py does.", false],
  ["Create a plan, but don't change anything.", false],
])("%j asks for a change: %p", (request, asks) => expect(asksForChange(request)).toBe(asks));

test.each([
  ["The total() function now correctly sums each item.", true],
  ["The fix was to add an import.", true],
  ["Fixed the sieve.", true],
  ["It returns a fixed amount.", false],
])("%j claims a change: %p", (answer, claims) => expect(claimsChange(answer)).toBe(claims));

test.each([
  ["The test in t.py fails. Fix the code that it tests.", ["a.py"]],
  ["Make t.py pass.", ["a.py"]],
  ["The test in t.py fails. Update the test, and a().", ["a.py", "t.py"]],
  // Code may assert, too.
  ["t.py fails on an empty list. Fix it.", ["a.py", "t.py"]],
])("after %j, a reply that rewrites both changes %j", async (request, files) => {
  const both = say("t.py:\n```python\ndef t():\n    assert True\n```\na.py:\n```python\ndef a():\n    return 2\n```");
  const others = { "t.py": "from a import a\ndef t():\n    assert a() == 2\n" };
  const { result } = await allowed([json("edit", { path: "t.py" }), both, DONE], [request], SOURCE, others);
  expect(result.files).toEqual(files);
});

test("the code for a new file cannot go into its test", async () => {
  const steps = [json("write", { path: "new.py", content: "def to_f(): ...\n" }), DONE];
  const { choices, events } = await allowed(steps, ["Create new.py with to_f()."], SOURCE, {
    "t.py": "assert to_f()\n",
  });
  expect(readBy(events)).toEqual(["t.py"]);
  expect(choices[0]).not.toContainKey("edit");
});

test("a long file may be quoted freely", async () => {
  const { choices } = await allowed([READ, DONE], ["Go."], "x = 1\n".repeat(1100));
  expect(choices[1].edit.old_string).toEqual({ type: "string" });
});

test("a tool is withheld for one step after a call that told nothing new", async () => {
  const { choices } = await allowed([READ, READ, EDIT, DONE]);
  expect(choices.map((one) => "read" in one)).toEqual([true, true, false, true]);
});

test("reading a file after a refused change does not end the work", async () => {
  const { choices } = await allowed([json("write", { path: "a.py", content: "" }), READ, EDIT, DONE]);
  expect(choices.map((one) => "answer" in one)).toEqual([true, true, false, true]);
});

test("a failed check is followed by a look and another call", async () => {
  const mend = json("edit", { path: "a.py", old_string: "return 2", new_string: "return 3" });
  const { choices, result } = await allowed(
    [READ, EDIT, DONE, READ, mend, DONE],
    ["Go.", "--verify", "grep -q 3 a.py"],
  );
  expect(choices[3]).toEqual({ read: { path: { enum: ["a.py"] } } });
  expect(choices.map((one) => "answer" in one)).toEqual([true, true, true, false, false, true]);
  expect(result.status).toBe("done");
});

test("answers and calls are read alike however they are sliced", async () => {
  for (let seed = 0; seed < 40; seed++) {
    const random = new Random(seed);
    const text = `a${random.text(20)}`;
    const { ask, shown } = await onWire(shared, seed % 2 ? "ollama" : "openai-chat", { tools: "json" });
    const sliced = (value: any) => {
      const written = JSON.stringify(value, null, seed % 3);
      const ascii = written.replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
      return say(random.slices(ascii, 6));
    };
    script(
      shared,
      sliced({ name: "answer", arguments: { text } }),
      sliced({ name: "read", arguments: { path: text } }),
    );
    expect([textOf(await ask()), shown("text")]).toEqual([text, text]);
    expect(callsOf(await ask())).toMatchObject([{ name: "read", arguments: { path: text } }]);
  }
});

test("a call that is cut off does not run, and prose stays an answer", async () => {
  const { ask } = await onWire(shared, "ollama", { tools: "json" });
  script(shared, say('{"name": "write", "arguments": {"path": "a", "content": "b'), say("Hello."));
  expect(callsOf(await ask())[0].malformed?.cutOff).toBe(true);
  expect(textOf(await ask())).toBe("Hello.");
});

test("a request without tools is left free, and the user's sampling stands", async () => {
  const { ask } = await onWire(shared, "ollama", { tools: "json", body: { options: { temperature: 1 } } });
  script(shared, DONE, say("A summary."));
  await ask();
  await ask([prompt("Summarise.")], { tools: [] });
  expect(shared.bodies()[0].options).toMatchObject({ temperature: 1, repeat_penalty: 1 });
  expect(shared.bodies().map((body) => "format" in body)).toEqual([true, false]);
});

test("a server that refuses the schema gets the tools in the prompt", async () => {
  const { ask, notices } = await onWire(shared, "openai-chat", { tools: "json" });
  script(shared, httpError(400, "response_format is not supported"), say("Hello."));
  expect(textOf(await ask())).toBe("Hello.");
  expect(shared.bodies()[1].messages[0].content).toStartWith("<tools>");
  expect(notices).toHaveLength(1);
});
