import { expect, test } from "bun:test";
import { lstatSync, readdirSync, readFileSync, statSync, utimesSync } from "node:fs";
import { call, calls, say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { edit, lacksMounts, meanwhile, read, turn, write } from "../support/tools.ts";

const latin1 = (text: string) => Buffer.from(text, "latin1");
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");

test.each<[string, string | Buffer, string, string, string | Buffer]>([
  ["LF text matches a CRLF file and takes its endings", "a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"],
  ["mixed endings stay, and none is added", "a\r\nb\nc", "b", "B", "a\r\nB\nc"],
  ["mixed endings inside the match stay", "a\r\nb\nc\r\nd", "a\nb\nc\nd", "a\nB\nC\nd", "a\r\nB\nC\r\nd"],
  ["spelled-out returns are taken literally", "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"],
  ["Latin-1 bytes survive", latin1("// caf\xe9\nx = 1\n"), "x = 1", "x = 2", latin1("// caf\xe9\nx = 2\n")],
  ["GBK bytes survive", latin1("# \xd6\xd0\xce\xc4\nx\n"), "x", "y", latin1("# \xd6\xd0\xce\xc4\ny\n")],
  ["UTF-16 stays UTF-16", utf16("é\r\nx\r\n"), "x", "漢\n😀", utf16("é\r\n漢\r\n😀\r\n")],
  ["big-endian UTF-16 stays so", utf16("a\nx\n").swap16(), "x", "é", utf16("a\né\n").swap16()],
  ["dollar signs are plain text", "x\n", "x", "echo $$ $& $1 $'", "echo $$ $& $1 $'\n"],
  ["empty new text deletes only the match", "a\nb\nc\n", "b", "", "a\n\nc\n"],
  [
    "spaces become the file's tabs",
    "f() {\n\tif (a) {\n\t\tb();\n\t}\n\tnext();\n}\n",
    "    if (a) {\n        b();\n    }\n",
    "    if (a) {\n        while (c) {\n            b();\n        }\n    }\n",
    "f() {\n\tif (a) {\n\t\twhile (c) {\n\t\t\tb();\n\t\t}\n\t}\n\tnext();\n}\n",
  ],
  [
    "a block that was typed without its indentation gets it",
    "class A:\n    def f():\n        x\n",
    "def f():\n    x",
    "def f():\n    if y:\n        x",
    "class A:\n    def f():\n        if y:\n            x\n",
  ],
  [
    "trailing spaces are ignored only to find the match",
    "— a\u00a0b  \none  \ntwo\t\nend  \n",
    "one\ntwo",
    "one\n2",
    "— a\u00a0b  \none  \n2\nend  \n",
  ],
])("edit: %s", async (_, before, from, to, after) => {
  await using box = new Box({ f: before });
  const { last, result } = await turn(box, [read("f"), edit("f", from, to)]);
  expect(last).toMatchObject({ ok: true, details: { kind: "diff", path: "f" } });
  expect(readFileSync(box.path("f"), "latin1")).toBe(Buffer.from(after).toString("latin1"));
  expect(result.files).toEqual(["f"]);
});

test("a loose match says so, and its diff shows the real bytes", async () => {
  await using box = new Box({ f: "\tkeep  \n\told \n" });
  const { last } = await turn(box, [read("f"), edit("f", "    keep\n    old", "    keep\n    new")]);
  expect(last.output).toContain("loose");
  expect(last.details.patch).toBe("@@ -1,2 +1,2 @@\n \tkeep  \n-\told \n+\tnew\n");
});

test("a byte-order mark and CRLF survive an edit of the first line and a rewrite", async () => {
  await using box = new Box({ f: "\ufeffone\r\ntwo\r\n" });
  const { outputs } = await turn(box, [read("f"), edit("f", "one", "1"), write("f", "\ufeffx\ny\nz\n")]);
  expect(outputs[0]).toBe("1\tone\n2\ttwo");
  expect(box.read("f")).toBe("\ufeffx\r\ny\r\nz\r\n");
});

test("an edit that cannot be made changes nothing, and says what a retry needs", async () => {
  const [text, legacy] = ["const total = 1;\nx\nconst other = 2;\nx\n", latin1("caf\xe9\nx\n")];
  await using box = new Box({ f: text, legacy, unread: "x" });
  const both = [
    { old_string: "total", new_string: "sum" },
    { old_string: "absent", new_string: "y" },
  ];
  const { tools, result } = await turn(box, [
    calls(read("f"), read("legacy")),
    edit("f", "x", "y"),
    edit("f", "const other = 3;", "y"),
    edit("f", "", "y"),
    call("edit", { path: "f", edits: both }),
    call("edit", { path: "f", old_string: "x" }),
    edit("legacy", "x", "é"),
    write("legacy", "caf\ufffd\ny\n"),
    edit("unread", "x", "y"),
    write("unread", "y"),
  ]);
  const expected = ["lines 2, 4", "3\tconst other = 2;", "is empty", "Edit 2 of 2", "both", "not valid UTF-8"];
  expect(tools.slice(2)).toMatchObject(
    [...expected, "not valid UTF-8", "not read", "not read"].map((part) => ({
      ok: false,
      output: expect.stringContaining(part),
    })),
  );
  expect([box.read("f"), readFileSync(box.path("legacy")), box.read("unread")]).toEqual([text, legacy, "x"]);
  expect(result.files).toEqual([]);
});

test("edits in one reply run in order, and replace_all takes dollar signs literally", async () => {
  await using box = new Box({ f: "a\nb\nx x\n" });
  await turn(box, [
    read("f"),
    calls(edit("f", "a", "A"), edit("f", "b", "B"), edit("f", "x", "$&$1", { replace_all: true })),
  ]);
  expect(box.read("f")).toBe("A\nB\n$&$1 $&$1\n");
});

test("links, mode and group are kept", async () => {
  await using box = new Box({ target: "a", one: "a", script: "a", private: "a" });
  box.sh("ln -s target link; ln one two; chmod 755 script; chmod 600 private; chgrp 1 private 2>/dev/null || true");
  const { gid } = statSync(box.path("private"));
  await turn(
    box,
    ["link", "one", "script", "private"].flatMap((path) => [read(path), edit(path, "a", "longer")]),
  );
  expect(lstatSync(box.path("link")).isSymbolicLink()).toBe(true);
  expect(["target", "two", "script", "private"].map((path) => box.read(path))).toEqual(Array(4).fill("longer"));
  expect(statSync(box.path("script")).mode & 0o777).toBe(0o755);
  expect(statSync(box.path("private"))).toMatchObject({ mode: 0o100600, gid });
});

test("only a change by someone else makes a file unread", async () => {
  await using box = new Box({ f: "a\n" });
  const { tools } = await turn(box, [
    read("f"),
    meanwhile(() => utimesSync(box.path("f"), 1, 1), write("f", "b\n")),
    edit("f", "b", "c"),
    write("f", "d\n"),
    meanwhile(() => box.sh("echo mine >> f"), write("f", "e\n")),
  ]);
  expect(tools.map((tool) => tool.ok)).toEqual([true, true, true, true, false]);
  expect(tools[4].output).toContain("Read it again");
  expect(box.read("f")).toBe("d\nmine\n");
});

test("what was read stays read after a resume, until another process changes it", async () => {
  await using box = new Box({ f: "a b", g: "a b" });
  const id = (await turn(box, [read("f"), read("g")])).events[0].id;
  await turn(box, [read("g"), edit("g", "b", "B")]);
  const { tools } = await turn(box, [edit("f", "a", "A"), write("g", "A b")], { args: ["--session", id] });
  expect(tools.map((tool) => tool.ok)).toEqual([true, false]);
  expect([box.read("f"), box.read("g")]).toEqual(["A b", "a B"]);
});

test("a comment in place of the rest of a file is refused, unless the file had one", async () => {
  const long = Array.from({ length: 300 }, (_, line) => `line${line}();\n`).join("");
  await using box = new Box({ f: long, had: `// ... existing code ...\n${long}` });
  const stubs = [
    "// ... rest of the code remains unchanged",
    "# The remaining code is unchanged.",
    "/* ... existing code ... */",
    "// rest of the code remains unchanged, see above",
    "// [other functions stay as they were]",
    "// Keep all existing functions",
    "// ...",
  ];
  const { tools } = await turn(box, [
    calls(read("f"), read("had")),
    ...stubs.map((stub) => write("f", `a();\n  ${stub}\n`)),
    write("had", `a();\n${stubs[0]}\n`),
    write("f", "// Other callers pass the rest in.\na();\n"),
  ]);
  expect(tools.slice(2).map((tool) => tool.ok)).toEqual([...stubs.map(() => false), true, true]);
  expect(tools[2].output).toContain("Use edit, or send the full text");
});

test.skipIf(lacksMounts())("a full disk leaves the old content and no stray file", async () => {
  await using box = new Box();
  const scene = `mount -t tmpfs -o size=64k none "$PWD" && cd "$PWD" && echo old >f && echo old >g && ln g h`;
  const wrapper = ["unshare", "-rm", "sh", "-c", `${scene} && "$@"; { ls -A; cat f g; } >&2`, "sh"];
  const big = "x".repeat(100_000);
  const { tools, stderr } = await turn(box, [calls(read("f"), read("g")), write("f", big), write("g", big)], {
    wrapper,
  });
  expect(tools.slice(2)).toMatchObject(Array(2).fill({ ok: false, output: expect.stringContaining("ENOSPC") }));
  expect(stderr).toBe("f\ng\nh\nold\nold\n");
});

test("a mask that is copied into an edit or a write never reaches the disk", async () => {
  const token = `ghp_${"aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lNx"}`;
  await using box = new Box({ "app.ini": `token=${token}\nport=1\n` });
  const mask = /\[REDACTED[^\]]*\]/.exec((await turn(box, [read("app.ini")])).outputs[0]!)![0];
  const { tools, stdout } = await turn(box, [
    read("app.ini"),
    edit("app.ini", `${mask}\nport=1`, `${mask}\nport=2`),
    write("app.ini", `port=3\ntoken=${mask}\n`),
    write("copy.ini", `token=${mask}\n`),
  ]);
  expect(tools.map((tool) => tool.ok)).toEqual([true, true, true, false]);
  expect(box.read("app.ini")).toBe(`port=3\ntoken=${token}\n`);
  expect(readdirSync(box.project)).toEqual(["app.ini"]);
  expect(stdout).not.toContain(token);
});

test("the file, shell and search tools are declared in 2.4 kB", async () => {
  await using box = new Box();
  box.script(say("Hello."));
  await box.run(["hi"]);
  const own = box.bodies()[0].tools.filter(({ name }: any) => /^(read|write|edit|bash|grep|glob)$/.test(name));
  expect(own).toHaveLength(6);
  expect(JSON.stringify(own).length).toBeLessThanOrEqual(2400);
});
