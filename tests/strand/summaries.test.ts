import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { JsonlStore } from "../../src/strand/jsonl.ts";
import { projectKey } from "../../src/system/paths.ts";
import { storeSession, storeSessions } from "../../tools/bench/breadth/inputs.ts";
import { Box } from "../support/box.ts";

test("a long listing is the same with its copy of the headers, without it and with a damaged one", async () => {
  await using box = new Box();
  storeSessions(box, 600);
  const store = new JsonlStore(`${box.data}/sessions`);
  const copy = `${box.data}/sessions/${projectKey(box.project)}/summaries.json`;
  const first = await store.list({});
  expect(box.read(copy)).toContain(first[0]!.id);
  expect(await store.list({})).toEqual(first);
  for (const damaged of [box.read(copy).slice(0, 999), '{"version":1,"summaries":[null]}']) {
    box.write(copy, damaged);
    expect(await store.list({})).toEqual(first);
  }

  const id = storeSession(box, 500);
  expect((await store.list({})).map((session) => session.id)).toContain(id);
  await store.remove(id);
  expect(existsSync(copy)).toBe(false);
  expect(await store.list({})).toEqual(first);
});
