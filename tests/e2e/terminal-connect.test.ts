import { expect, test } from "bun:test";
import { TOKEN } from "../../tools/cluster/served.ts";
import { say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { prompt, serve } from "../support/serve.ts";
import { Terminal } from "../support/terminal.ts";

test("joining a turn in the middle of a reply shows each word of it once", async () => {
  await using box = new Box();
  const words = Array.from({ length: 200 }, (_, n) => `word${n}.`);
  box.script(
    say(
      words.map((word) => `${word} `),
      { delayMs: 10 },
    ),
  );
  const server = await serve(box);
  const id = await server.open();
  await server.send(id, prompt("go"));
  await server.until(id, "text", { count: 20 });
  const terminal = await Terminal.open(box, ["--connect", server.url, "--session", id], {
    env: { AGENT_SERVE_TOKEN: TOKEN },
  });
  await terminal.sees("word199.");
  expect(terminal.text.match(/word\d+\./g)).toEqual(words);
});
