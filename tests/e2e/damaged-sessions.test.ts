import { expect, test } from "bun:test";
import { appendFileSync } from "node:fs";
import { projectKey } from "../../src/system/paths.ts";
import { say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";

test.each([
  { kind: "message" },
  { kind: "message", message: { role: "user", content: 1 } },
  { kind: "message", message: { role: "assistant", content: [null] } },
  { kind: "message", message: { role: "tool", callId: "a", name: "read" } },
  { kind: "compaction", messages: null },
])("a damaged line that is still JSON costs only itself: %j", async (body) => {
  await using box = new Box();
  box.script(say("The first answer."));
  const { id } = (await box.run(["Hello"])).events[0];
  const line = JSON.stringify({ id: 99, parent: 98, time: 1, ...body });
  appendFileSync(`${box.data}/sessions/${projectKey(box.project)}/${id}.jsonl`, `${line}\n`);
  expect((await box.agent(["export"])).stdout).toContain("The first answer.");
  const resumed = await box.run(["-c", "Go on"]);
  expect(resumed.result.status).toBe("done");
  expect(resumed.of("notice")[0].message).toContain("Skipped");
});
