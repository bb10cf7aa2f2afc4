import { expect, test } from "bun:test";
import { Box } from "../support/box.ts";

const fileDiff = (path: string) => `--- a/${path}\n+++ b/${path}\n@@ -0,0 +1 @@\n+a\n`;

test.each([
  ["over the limit of 32 MB", () => fileDiff("a") + "+more\n".repeat(5_500_000)],
  ["over the limit of 10000 files", () => Array.from({ length: 10_001 }, (_, at) => fileDiff(`f${at}`)).join("")],
])("a diff that is %s is refused before any model sees it", async (complaint, diff) => {
  await using box = new Box({ "change.diff": diff() });
  const { code, stderr } = await box.agent(["review", "diff", "--diff", "change.diff"]);
  expect([code, box.bodies()]).toEqual([2, []]);
  expect(stderr).toContain(complaint);
});
