import { expect, test } from "bun:test";
import { Relay } from "../../tools/model-server/relay.ts";
import { startModelServer } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";

test("whoever runs the relay reads each request and writes each reply", async () => {
  await using box = new Box({ "a.txt": "alpha" });
  const relay = new Relay();
  const server = startModelServer({ respond: relay.respond }, 0, relay);
  box.defer(() => server.stop());
  const curl = async (body?: string) =>
    (await fetch(`${server.url}/relay`, body ? { method: "POST", body } : {})).text();

  const run = box.run(["Read it."], { env: { ANTHROPIC_BASE_URL: server.url } });
  expect(await curl()).toMatch(/=== system[^]*=== tools[^]*Read it\./);
  expect(await curl('{"name":"read","input":{"path":"a.txt"}}')).toMatch(/^=== message 2[^]*alpha/);
  await curl("It says alpha.");
  expect((await run).result.text).toBe("It says alpha.");
});
