import { expect, test } from "bun:test";
import { conform } from "../../src/system/conform.ts";
import { head, printable, tail } from "../../src/system/text.ts";

const schema = {
  properties: {
    count: { type: "integer", minimum: 1 },
    flag: { type: "boolean" },
    name: { type: "string" },
    state: { enum: ["in_progress", "done"] },
    tags: { type: "array", items: { type: "string" } },
    edits: { type: "array", items: { type: "object", properties: { at: { type: "number" } }, required: ["at"] } },
  },
};

test.each([
  [{ count: "20" }, { count: 20 }],
  [{ flag: "True" }, { flag: true }],
  [{ name: 7 }, { name: "7" }],
  [{ state: "In-Progress" }, { state: "in_progress" }],
  [{ tags: '["a"]' }, { tags: ["a"] }],
  [{ tags: "a" }, { tags: ["a"] }],
  [{ edits: { at: "1.5" } }, { edits: [{ at: 1.5 }] }],
  [{ count: null, extra: 1 }, { extra: 1 }],
])("%j has one meaning", (given, meant) => {
  expect(conform(schema, given)).toEqual(meant);
});

test.each([
  [{ count: "many" }, 'count must be of type integer, not "many".'],
  [{ count: 0 }, "count must be at least 1, not 0."],
  [{ name: {} }, "name must be of type string, not {}."],
  [{ tags: '["a"' }, "tags must be of type array"],
  [{ edits: [{}] }, "edits[0].at is required."],
  [{ state: "later" }, 'state must be one of ["in_progress","done"]'],
])("%j is refused by name", (given, message) => {
  expect(() => conform(schema, given)).toThrow(message);
});

test("cuts fall between characters", () => {
  const text = "a😀😀b";
  for (let length = 0; length <= text.length + 1; length++) {
    expect([head(text, length).isWellFormed(), tail(text, length).isWellFormed()]).toEqual([true, true]);
  }
});

test("printable text holds nothing that a terminal obeys", () => {
  expect(printable("a\x1b[2J\x1b]52;c;eA==\x07b\r\n\tc\x9b\u202e\0")).toBe("ab\n\tc");
});
