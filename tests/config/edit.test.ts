import { expect, test } from "bun:test";
import { parse } from "smol-toml";
import { saveSetting } from "../../src/config/edit.ts";
import { lineOf, valueAt } from "../../src/config/toml.ts";
import { directories } from "../../src/system/paths.ts";
import { Box } from "../support/box.ts";
import { Random } from "../support/random.ts";

async function saved(before: string, key: string, value: any) {
  await using box = new Box({ "agent.toml": before });
  await saveSetting(directories(box.env), box.path("agent.toml"), key.split("."), value);
  return box.read("agent.toml");
}

test.each([
  ["an empty file", "", "mode", "plan", 'mode = "plan"\n'],
  ["a comment after the value", 'model = "a/#b"  # mine\n', "model", "c/d", 'model = "c/d"  # mine\n'],
  [
    "a top-level key above the tables",
    "[network]\nretries = 1\n",
    "mode",
    "plan",
    'mode = "plan"\n\n[network]\nretries = 1\n',
  ],
  [
    "a table that exists",
    "[network]\nretries = 1\n\n[limits]\n",
    "network.idle_timeout",
    5,
    "[network]\nretries = 1\nidle_timeout = 5\n\n[limits]\n",
  ],
  ["a new table", "# top\n", "limits.steps", 9, "# top\n\n[limits]\nsteps = 9\n"],
  ["dotted keys", "limits.steps = 1\n", "limits.time", 2, "limits.steps = 1\nlimits.time = 2\n"],
  ["an inline table", "limits = { steps = 1 } # c\n", "limits.time", 2, "limits = { steps = 1, time = 2 } # c\n"],
  ["a value over several lines", 'system_prompt = """\n[limits]\n"""\n', "system_prompt", "x", 'system_prompt = "x"\n'],
  ["a byte-order mark and CRLF", '\ufeff# a\r\nmode = "free"\r\n', "mode", "plan", '\ufeff# a\r\nmode = "plan"\r\n'],
])("saving keeps the rest of %s", async (_name, before, key, value, after) => {
  expect(await saved(before, key, value)).toBe(after);
});

test("a value that the schema refuses, or a file that is broken, saves nothing", async () => {
  await expect(saved("", "mode", "reckless")).rejects.toThrow("Not saved");
  await expect(saved("mode = \n", "mode", "plan")).rejects.toThrow("agent.toml:1:");
});

test("any order of saves gives the last value of each key, and keeps the comments", async () => {
  const keys = ["limits.steps", "limits.time", "network.retries", "network.idle_timeout"];
  const starts = ["# kept\n", "limits.steps = 1 # kept\n", "[network] # kept\n", "network = {} # kept\n[tools]\n"];
  await using box = new Box();
  for (let seed = 0; seed < 20; seed++) {
    const random = new Random(seed);
    box.write("agent.toml", random.pick(starts));
    const expected = new Map<string, number>();
    for (let step = 1; step < 7; step++) {
      const key = random.pick(keys);
      expected.set(key, step);
      await saveSetting(directories(box.env), box.path("agent.toml"), key.split("."), step);
    }
    const text = box.read("agent.toml");
    expect(text).toContain("# kept");
    for (const [key, value] of expected) expect(valueAt(parse(text) as any, key.split("."))).toBe(value);
  }
});

test("a key's line is found through arrays of tables, quoted names and text that looks like TOML", () => {
  const text = ['a = """', "[[b]]", '"""', "[[b]]", "c = 1", "[[b]]", "", "c = 2", '[b."d.e"]', "f = { g = 1 }"].join(
    "\n",
  );
  expect(lineOf(text, ["b", 0, "c"])).toBe(5);
  expect(lineOf(text, ["b", 1, "c"])).toBe(8);
  expect(lineOf(text, ["b", 1, "missing"])).toBe(6);
  expect(lineOf(text, ["b", 1, "d.e", "f", "g"])).toBe(10);
});
