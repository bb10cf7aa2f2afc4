import { expect, test } from "bun:test";
import { linesOf, parsePatch } from "../../src/system/patch.ts";
import { Box } from "../support/box.ts";
import { Random } from "../support/random.ts";

test("git's own diffs of awkward names and lines are read back exactly, however they were saved", async () => {
  const random = new Random(1);
  const awkward = ["-- a", "++ b", "@@ -1 +1 @@", "diff --git a/x b/x", "", " ", "\\ No newline", "- ", "é\r", "text"];
  const text = () =>
    Array.from({ length: 1 + random.below(12) }, () => random.pick(awkward)).join("\n") + random.pick(["x", "x\n"]);
  const names = Array.from({ length: 80 }, (_, at) => `${random.pick(["a/", "b c/", ""])}${random.text(4)}${at}`);
  await using box = new Box(Object.fromEntries(names.map((name) => [name, text()])));
  box.sh("git init -q && git add -A && git commit -qm first");
  for (const name of names) box.write(name, `new\n${text()}`);
  for (const flags of ["-U99", "-U0", "--no-prefix"]) {
    const patch = box.sh(`git diff ${flags}`);
    const files = parsePatch(patch);
    expect(files.map(({ path }) => path).sort()).toEqual(names.toSorted());
    const added = box.sh("git diff --numstat").match(/^\d+/gm)!.map(Number);
    expect(files.map(({ lines }) => lines.filter(({ sign }) => sign === "+").length)).toEqual(added);
    for (const { path, lines } of files) {
      const present = lines.filter(({ sign }) => sign === "+" || sign === " ");
      expect(present.map((row) => row.text)).toEqual(present.map(({ line }) => linesOf(box.read(path))[line - 1]!));
    }
    expect(parsePatch(`\uFEFF\n${patch.replaceAll("\n", "\r\n")}\n\n`)).toEqual(files);
  }
});

test("plain diffs, with dates and wrong counts", () => {
  const patch =
    "--- a.js\t2027-01-01\n+++ a.js\t2027-01-02\n@@ -1,9 +1,9 @@\n+one\n--- /dev/null\n+++ b/b.js\n@@ -0,0 +1 @@\n+two\n+three\n";
  expect(parsePatch(patch).map(({ path, status, lines }) => [path, status, lines.length])).toEqual([
    ["a.js", "modified", 2],
    ["b.js", "added", 3],
  ]);
});
