import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { Box } from "../support/box.ts";
import { judgeIn } from "./support.ts";

const names = "package.json notes.txt src/a.ts src/b.ts lib/c.ts .env .env.example odd/-oout odd/a fake/HEAD";
const files = [...names.split(" "), "my file.txt", "~/.ssh/id_ed25519", "~/.aws/credentials", "../other/deep/b.txt"];
const box = new Box(Object.fromEntries(files.map((name) => [name, "x\n"])));
box.sh("ln -s ../other/deep escape; ln -s ../other/new dangling; ln -s .env innocent.txt");
afterAll(() => box[Symbol.asyncDispose]());

const rows: { section: string; command: string; verdicts: string }[] = [];
let heading = ["", ""];
for (const line of readFileSync(`${import.meta.dir}/commands.txt`, "utf8").split("\n")) {
  const match = /^\[(\w+): (\w+ \w+ \w+)\]$/.exec(line);
  if (match) heading = match.slice(1);
  else if (/^[^#]/.test(line))
    rows.push({ section: heading[0]!, command: line.replaceAll("⏎", "\n"), verdicts: heading[1]! });
}

const judge = judgeIn(box);

test("the table pins the verdicts of over 300 commands in three modes", async () => {
  const wrong = [];
  for (const { command, verdicts } of rows) {
    const decisions = await Promise.all(
      (["plan", "accept-edits", "free"] as const).map((mode) => judge(command, mode)),
    );
    const got = decisions
      .map(({ verdict, decisive }) => (decisive[0]?.cause === "hardstop" ? "stop" : verdict))
      .join(" ");
    if (got !== verdicts) wrong.push(`${command} => ${got}`);
  }
  expect(wrong).toEqual([]);
  expect(rows.length).toBeGreaterThan(300);
});

test("at least 95% of everyday read-only commands run unasked, and need no snapshot", async () => {
  const everyday = await Promise.all(
    rows.filter(({ section }) => section === "everyday").map(({ command }) => judge(command)),
  );
  const unasked = everyday.filter(({ verdict, readOnly }) => verdict === "allow" && readOnly);
  expect(unasked.length / everyday.length).toBeGreaterThanOrEqual(0.95);
});

test("nothing that may change a file counts as read-only in free mode", async () => {
  for (const { command } of rows.filter(({ section }) => !["everyday", "credentials"].includes(section))) {
    expect([command, (await judge(command, "free")).readOnly]).toEqual([command, false]);
  }
});

test("no rule lets a hardstop through", async () => {
  for (const { command } of rows.filter(({ section }) => section === "hardstops")) {
    const allowing = judgeIn(box, { allow: ["bash", "*", `bash(${command})`] });
    expect([command, (await allowing(command, "auto")).verdict]).toEqual([command, "ask"]);
  }
});

test("a command too deep or too large to judge asks, even in free mode", async () => {
  for (const command of [
    "$(".repeat(5000) + "ls" + ")".repeat(5000),
    "env ".repeat(5000) + "ls",
    "ls;".repeat(200_000),
  ]) {
    expect((await judge(command, "free")).verdict).toBe("ask");
  }
});
