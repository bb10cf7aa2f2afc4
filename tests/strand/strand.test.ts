import { afterEach, beforeEach, expect, test } from "bun:test";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { textOf, userMessage, type Message } from "../../src/protocol/messages.ts";
import { JsonlStore } from "../../src/strand/jsonl.ts";
import { Strand } from "../../src/strand/strand.ts";
import { readWhole, resolveId } from "../../src/strand/tree.ts";
import { projectKey } from "../../src/system/paths.ts";
import { Random } from "../support/random.ts";

let directory: string;
let store: JsonlStore;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "agent-strand-"));
  store = new JsonlStore(directory);
});
afterEach(() => rmSync(directory, { recursive: true }));

const fileOf = ({ id }: Strand) => join(directory, projectKey("/project"), `${id}.jsonl`);
const said = (text: string) => userMessage(text, "prompt");
const texts = (strand: Strand) => strand.messages.map(textOf);

async function written(...prompts: string[]) {
  const strand = Strand.begin(store, { cwd: "/project" });
  for (const prompt of prompts) await strand.addMessage(said(prompt));
  await strand.close();
  return strand;
}

async function reopened({ id }: Strand) {
  const warnings: string[] = [];
  return { strand: await Strand.resume(store, id, (warning) => warnings.push(warning)), warnings };
}

test("random appends, compactions, rewinds and restarts fold to what a plain model of them holds", async () => {
  for (let seed = 0; seed < 30; seed++) {
    const random = new Random(seed);
    let strand = Strand.begin(store, { cwd: "/project" });
    const expected = new Map<number, { messages: Message[]; count?: number }>([[0, { messages: [] }]]);
    await strand.save();
    for (let step = 0; step < 40; step++) {
      let now = expected.get(strand.tip)!;
      const action = random.below(10);
      if (action < 5) {
        const message = said(random.text(random.chance(0.02) ? 200_000 : 20));
        await strand.addMessage(message);
        now = { ...now, messages: [...now.messages, message] };
      } else if (action === 5) {
        await strand.setState("count", step);
        now = { ...now, count: step };
      } else if (action === 6) {
        now = { ...now, messages: now.messages.slice(-1) };
        await strand.compact({ method: "mask", messages: now.messages, before: 2, after: 1 }, {});
      } else if (action === 7) {
        const tip = random.below(strand.tip + 1);
        await strand.rewind(tip);
        now = expected.get(tip)!;
      } else {
        await strand.close();
        strand = (await reopened(strand)).strand;
      }
      expected.set(strand.tip, now);
      expect({ seed, messages: strand.messages, count: strand.state.count }).toEqual({ seed, ...now });
    }
    await strand.close();
    expect((await readWhole(store, strand.id)).entries).toHaveLength(strand.tip);
  }
});

test("a file cut at any byte loads every whole record, warns once, and takes more", async () => {
  const prompts = ["première", "漢字😀", "third"];
  const original = await written(...prompts);
  const bytes = readFileSync(fileOf(original));
  const lineEnds = [...bytes.keys()].filter((index) => bytes[index] === 10);
  for (let length = lineEnds[0]! + 1; length <= bytes.length; length++) {
    writeFileSync(fileOf(original), bytes.subarray(0, length));
    const whole = prompts.slice(0, lineEnds.filter((end) => end <= length).length - 1);
    const first = await reopened(original);
    expect(texts(first.strand)).toEqual(whole);
    expect(first.warnings).toHaveLength(lineEnds.includes(length) || lineEnds.includes(length - 1) ? 0 : 1);
    await first.strand.addMessage(said("next"));
    await first.strand.close();
    const second = await reopened(original);
    expect([texts(second.strand), second.warnings]).toEqual([[...whole, "next"], []]);
    await second.strand.close();
  }
});

test("a damaged record in the middle costs only itself", async () => {
  const original = await written("one", "two", "three");
  writeFileSync(fileOf(original), readFileSync(fileOf(original), "utf8").replace('"two"', "\0\0\0"));
  const { strand, warnings } = await reopened(original);
  expect([texts(strand), warnings.length]).toEqual([["one", "three"], 1]);
  await strand.close();
});

test("a file that an editor saved with a byte-order mark, CRLF and blank lines loads the same", async () => {
  const original = await written("one", "two");
  writeFileSync(fileOf(original), `\ufeff${readFileSync(fileOf(original), "utf8").replaceAll("\n", "\r\n\r\n")}`);
  const { strand, warnings } = await reopened(original);
  expect([texts(strand), warnings]).toEqual([["one", "two"], []]);
  await strand.close();
});

test("resuming reads nothing before the last compaction", async () => {
  const original = await written("old");
  appendFileSync(fileOf(original), "damage that a full read would report\n");
  const entry = { id: 9, parent: 8, time: 0, kind: "compaction", messages: [said("kept")], state: {} };
  appendFileSync(fileOf(original), `${JSON.stringify(entry)}\n`);
  const { strand, warnings } = await reopened(original);
  expect([texts(strand), warnings]).toEqual([["kept"], []]);
  await strand.close();
});

test("deltas that were shown come back as an interrupted reply, once", async () => {
  const strand = Strand.begin(store, { cwd: "/project" });
  await strand.addMessage(said("go"));
  await strand.addDrafts([{ type: "text", delta: "half " }]);
  await strand.addDrafts([{ type: "text", delta: "an answer" }]);
  await strand.close();
  const drafts = readFileSync(`${fileOf(strand)}.draft`);
  for (let round = 0; round < 2; round++) {
    // The second round is a process that died after it had recorded the reply, but before it cleared the drafts.
    writeFileSync(`${fileOf(strand)}.draft`, drafts);
    const resumed = (await reopened(strand)).strand;
    expect(texts(resumed)).toEqual(["go", "half an answer"]);
    expect(resumed.messages[1]).toMatchObject({ stop: "interrupted" });
    await resumed.close();
  }
});

test("a second writer is refused until the first has closed", async () => {
  const { strand } = await reopened(await written("one"));
  await expect(reopened(strand)).rejects.toMatchObject({ code: "busy" });
  await strand.close();
  await (await reopened(strand)).strand.close();
});

test("a strand of a newer format is refused and left as it is", async () => {
  const original = await written("one");
  const text = readFileSync(fileOf(original), "utf8").replace('"version":1', '"version":2');
  writeFileSync(fileOf(original), text);
  await expect(reopened(original)).rejects.toThrow("newer agent");
  expect(readFileSync(fileOf(original), "utf8")).toBe(text);
});

test("only the owner can read a strand", async () => {
  const strand = await written("one");
  expect(statSync(fileOf(strand)).mode & 0o077).toBe(0);
  expect(statSync(join(fileOf(strand), "..")).mode & 0o077).toBe(0);
});

test("a listing reads only headers, however large a strand is", async () => {
  const huge = await written("huge");
  truncateSync(fileOf(huge), 500e6);
  expect(await store.list({})).toMatchObject([{ id: huge.id }]);
});

test("an id prefix finds one strand, or says why not", async () => {
  for (const id of ["abc1", "abc2"]) await (await store.create({ ...(await written()).header, id })).close();
  expect(await resolveId(store, "ABC1", "/elsewhere")).toBe("abc1");
  await expect(resolveId(store, "abc", "/project")).rejects.toThrow("several ids");
  await expect(resolveId(store, "../x", "/project")).rejects.toMatchObject({ code: "not_found" });
  await expect(resolveId(store, "latest", "/elsewhere")).rejects.toMatchObject({ code: "not_found" });
});
