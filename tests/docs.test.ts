/** The manual stays true: its config is valid, its command lines parse, its links resolve and its first steps run. */
import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "unbash";
import { COMMAND_TABLE } from "../src/cli/command-table.ts";
import { findCommand, parseArguments } from "../src/cli/parse.ts";
import { call, say } from "../tools/model-server/server.ts";
import { BINARY, Box } from "./support/box.ts";
import { ROOT } from "./support/needs.ts";

const PAGES = ["*.md", "docs/*.md"].flatMap((pattern) => [...new Bun.Glob(pattern).scanSync(ROOT)]);
const FENCE = /^ *```(\w*)\n([^]*?)^ *```$/gm;
const read = (page: string) => readFileSync(join(ROOT, page), "utf8");
const prose = (page: string) => read(page).replace(FENCE, "");
const blocks = (page: string, language: string) =>
  [...read(page).matchAll(FENCE)].filter((block) => block[1] === language).map((block) => block[2]!);

function anchors(page: string) {
  const headings = prose(page).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function commandLines(script: string) {
  const lines: string[][] = [];
  JSON.stringify(parse(script), (_, node) => {
    if (node?.type === "Command" && node.name?.value === "agent")
      lines.push(node.suffix.flatMap((word: any) => word.value ?? []));
    return node;
  });
  return lines;
}

describe.each(PAGES)("%s", (page) => {
  test("links resolve", () => {
    const links =
      prose(page)
        .replace(/`[^`\n]*`/g, "")
        .match(/(?<=\]\()(?!https?:)[^)\s]+/g) ?? [];
    const broken = links.filter((link) => {
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor && !anchors(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });

  test("command lines parse", () => {
    for (const argv of blocks(page, "sh").flatMap(commandLines)) {
      const { command, rest } = findCommand(argv, COMMAND_TABLE);
      const { args } = parseArguments(command, rest);
      // Any words parse as a prompt, so a misspelt command shows as a prompt that was not quoted.
      if (command.name === "") expect(args.filter((arg) => !arg.includes(" "))).toEqual([]);
      expect(command.summary).not.toStartWith("One of");
    }
  });

  test("TOML is valid config, or a valid workflow", async () => {
    for (const toml of blocks(page, "toml")) {
      await using box = new Box();
      const isWorkflow = toml.includes("[[steps]]");
      box.write(isWorkflow ? "~/.config/agent/workflows/example.toml" : "~/.config/agent/agent.toml", toml);
      const args = isWorkflow ? ["workflow", "check", "example"] : ["config", "print"];
      expect(await box.agent(args)).toMatchObject({ code: 0, stderr: "" });
    }
  });
});

/** The pages whose first example needs nothing but a project and a model. */
const RUNNABLE = ["headless", "undo", "memory", "verification", "review", "workflows", "web"];

test.each(RUNNABLE)("the first example of docs/%s.md runs", async (name) => {
  const manifest = '{"scripts":{"test":"true"}}';
  await using box = new Box({ "package.json": manifest, "plan.md": "Add OAuth.", "src/auth.ts": "let user;\n" });
  box.sh("git init -qb main && git add . && git commit -qm first && git checkout -qb topic");
  box.sh("echo 'let a;' >> src/auth.ts && git commit -qam second && echo 'let b;' >> src/auth.ts");
  box.sh("git diff > changes.patch");
  const answer = say('{"summary":"Done.","findings":[],"tests":[]}');
  const change = call("write", { path: "router.txt", content: "new" });
  box.model.play({ steps: [], respond: ({ last }) => (last.includes("the router") ? change : answer) });
  const PATH = [dirname(BINARY), dirname(Bun.which("npm")!), box.env.PATH].join(":");
  const env = { ...box.env, PATH, EDITOR: "true", npm_config_update_notifier: "false" };
  const script = blocks(`docs/${name}.md`, "sh")[0]!;
  const child = Bun.spawn(["bash", "-e", "-c", script], { cwd: box.project, env, stderr: "pipe" });
  expect({ code: await child.exited, stderr: await child.stderr.text() }).toMatchObject({ code: 0 });
});
