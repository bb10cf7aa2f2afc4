import { expect, test } from "bun:test";
import { directories } from "../../src/system/paths.ts";
import { listFiles } from "../../src/workspace/walk.ts";
import { Box } from "../support/box.ts";
import { lacking } from "../support/needs.ts";
import { Random } from "../support/random.ts";

const NAMES = ["a", "b", "ab", "a.c", "B", "a b", "[a]", "#a", "!a", "1"];
const PIECES = [
  "a",
  "b",
  "*",
  "*",
  "**",
  "?",
  "/",
  "/",
  ".c",
  "[ab]",
  "[!a]",
  "[a-c]",
  "[[:digit:]]",
  "\\#",
  "\\!",
  "\\[",
  "[",
  " ",
];

const listed = async (box: Box, path = ".") =>
  (await listFiles(box.path(path), { cwd: box.project, dirs: directories(box.env) })).sort();

test.skipIf(lacking("git", Bun.which("git")))("the walk leaves out what git does", async () => {
  const random = new Random(1);
  await using box = new Box();
  for (const top of NAMES.slice(0, 5)) {
    for (const name of NAMES)
      box.write(random.chance(0.6) ? `${top}/${name}` : `${top}/${name}/${random.pick(NAMES)}`, "");
  }
  box.sh("git init -q");
  const rule = () =>
    (random.chance(0.25) ? "!" : "") + Array.from({ length: 1 + random.below(4) }, () => random.pick(PIECES)).join("");
  for (let round = 0; round < 150; round++) {
    const places = [".gitignore", "a/.gitignore", ".git/info/exclude", "~/.config/git/ignore"];
    // Some versions of git let `a**` match across directories, against their own manual.
    const sound = () => rule().replace(/(?<=[^/*!])\*{2,}/g, "*");
    const rules = places.map(() => Array.from({ length: random.below(4) }, sound).join(random.pick(["\n", "\r\n"])));
    places.forEach((place, index) => box.write(place, rules[index]!));
    const expected = box.sh("git ls-files -oz --exclude-standard").split("\0").filter(Boolean).sort();
    expect({ rules, files: await listed(box) }).toEqual({ rules, files: expected });
  }
});

test("rules reach down from above, but not into another repository or a directory that was asked for", async () => {
  const empty = ["src/a.o", "src/a.c", "inner/.git/HEAD", "inner/b.o", "out/c.o"].map((path) => [path, ""]);
  await using box = new Box({ ".gitignore": "*.o\nout\n", ...Object.fromEntries(empty) });
  expect(await listed(box)).toEqual([".gitignore", "inner/b.o", "src/a.c"]);
  expect([await listed(box, "src"), await listed(box, "out")]).toEqual([["a.c"], ["c.o"]]);
});
