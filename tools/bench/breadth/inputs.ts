/** Seeded inputs: repositories, stored sessions and a user's set-up. */
import { appendFileSync } from "node:fs";
import { STRAND_VERSION, type EntryBody } from "../../../src/protocol/entries.ts";
import { partialReply, userMessage, type Message } from "../../../src/protocol/messages.ts";
import { projectKey } from "../../../src/system/paths.ts";
import { Box } from "../../../tests/support/box.ts";
import { Random } from "../../../tests/support/random.ts";

const WORDS = "order price queue token cache route index batch layer frame image draft limit event store".split(" ");
const FILES_IN_A_FOLDER = 12;
const FOLDERS_IN_A_PACKAGE = 25;
const WINDOW_BYTES = 400_000;

export const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));

export function sourcePath(file: number): string {
  const folder = Math.floor(file / FILES_IN_A_FOLDER);
  return `packages/p${Math.floor(folder / FOLDERS_IN_A_PACKAGE)}/m${folder}/file${file}.ts`;
}

const prose = (random: Random, words: number): string => times(words, () => random.pick(WORDS)).join(" ");

/** Each file defines `handleN`, which calls that of an earlier file. */
function source(file: number, random: Random): string {
  const callee = random.below(file);
  const helpers = times(2 + random.below(10), (index) => {
    const name = `${random.pick(WORDS)}${file}_${index}`;
    return `/** ${prose(random, 9)}. */\nfunction ${name}(value: number): number {\n  return value + ${index};\n}\n`;
  });
  return [
    `import { handle${callee} } from "../../../${sourcePath(callee)}";\n`,
    `export function handle${file}(input: number): number {\n  return handle${callee}(input);\n}\n`,
    ...helpers,
  ].join("\n");
}

/** A committed repository of so many files, or a copy of a real one with a few seeded files to aim the tools at. */
export function repository(files: number, real?: string): Box {
  const box = new Box();
  box.env.AGENT_MODE = "free";
  const random = new Random(files);
  if (real) Bun.spawnSync(["cp", "-a", `${real}/.`, box.project]);
  for (let file = 0; file < (real ? 500 : files); file++) box.write(sourcePath(file), source(file, random));
  box.sh("rm -rf .git && git init -q && git -c core.bigFileThreshold=1 add . && git -c gc.auto=0 commit -qm Start");
  return box;
}

/** Stores a session of about `bytes`, compacted whenever it would have filled the window, and returns its id. */
export function storeSession(box: Box, bytes: number): string {
  const id = crypto.randomUUID();
  const random = new Random(bytes);
  const header = { format: "strand", version: STRAND_VERSION, id, created: Date.now(), cwd: box.project };
  const lines = [JSON.stringify({ ...header, title: prose(random, 6) })];
  let size = 0;
  const add = (body: EntryBody): void => {
    lines.push(JSON.stringify({ id: lines.length, parent: lines.length - 1, time: header.created, ...body }));
    size += lines.at(-1)!.length;
  };
  const tell = (message: Message): void => add({ kind: "message", message });
  for (let compacted = 0; size < bytes;) {
    if (size - compacted > WINDOW_BYTES) {
      const messages = [userMessage(prose(random, 500), "system")];
      add({ kind: "compaction", method: "summary", messages, before: 100_000, after: 1000, state: {} });
      compacted = size;
    }
    tell(userMessage(prose(random, 20), "prompt"));
    tell(partialReply([{ type: "text", delta: prose(random, Math.min(600, bytes / 10)) }], "", "end"));
  }
  box.write(`${box.data}/sessions/${projectKey(box.project)}/${id}.jsonl`, `${lines.join("\n")}\n`);
  return id;
}

export function storeSessions(box: Box, count: number): void {
  for (let session = 0; session < count; session++) storeSession(box, 500);
}

export function addSkills(box: Box, count: number): void {
  const random = new Random(count);
  for (let skill = 0; skill < count; skill++) {
    const fields = `name: skill-${skill}\ndescription: ${prose(random, 30)}`;
    box.write(`~/.config/agent/skills/skill-${skill}/SKILL.md`, `---\n${fields}\n---\n\n${prose(random, 900)}\n`);
  }
}

/** Three MCP servers, which a start-up never runs, and hooks around tools. */
export const USUAL_CONFIG = [
  ...["issues", "docs", "browser"].map((name) => `[[mcp]]\nname = "${name}"\ncommand = "${name}-server"\n`),
  ...["pre_tool_use", "post_tool_use"].map((event) => `[[hooks]]\nevent = "${event}"\ncommand = "true"\n`),
].join("\n");

/** Adds 50 lines to each of enough files. */
export function changeLines(box: Box, lines: number): void {
  for (let file = 0; file < lines / 50; file++) {
    appendFileSync(box.path(sourcePath(file)), times(50, (line) => `export const v${line} = ${file};\n`).join(""));
  }
}
