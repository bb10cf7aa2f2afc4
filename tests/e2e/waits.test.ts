import { expect, test } from "bun:test";
import { JsonlStore } from "../../src/strand/jsonl.ts";
import { STRAND_VERSION } from "../../src/protocol/entries.ts";
import { say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { lacking } from "../support/needs.ts";

test("a server that is slow to send its first byte outlasts Bun's own limit on a request", async () => {
  await using box = new Box();
  box.script(() => Bun.sleep(5000).then(() => say("Late.")));
  // In place of five minutes. Bun checks it every four seconds.
  const run = await box.run(["go"], { env: { BUN_CONFIG_HTTP_IDLE_TIMEOUT: "1" } });
  expect([run.result.text, run.of("retry")]).toEqual(["Late.", []]);
});

test.skipIf(lacking("strace", Bun.which("strace")))(
  "listing sessions visits none of their projects, which may be on a dead mount",
  async () => {
    await using box = new Box();
    const store = new JsonlStore(`${box.data}/sessions`);
    for (let n = 0; n < 20; n++) {
      const header = { id: `s${n}`, created: n, cwd: box.path(`~/dead-mount/${n}`), title: "t" };
      await (await store.create({ format: "strand", version: STRAND_VERSION, ...header })).close();
    }
    const wrapper = [Bun.which("strace")!, "-f", "-e", "trace=%file", "-o", box.path("~/calls")];
    const { stdout } = await box.agent(["sessions", "--all"], { wrapper });
    expect(stdout.match(/dead-mount/g)).toHaveLength(20);
    expect(box.read("~/calls")).toContain("s19");
    expect(box.read("~/calls")).not.toContain("dead-mount");
  },
);
