import { expect, test } from "bun:test";
import { partialReply, userMessage } from "../../src/protocol/messages.ts";
import { Box } from "../support/box.ts";
import { ctrl, Terminal } from "../support/terminal.ts";

test("a long session opens at its end, and the pager reaches its start", async () => {
  await using box = new Box();
  const { session } = await box.open();
  for (let turn = 0; turn < 600; turn++) {
    await session.strand.addMessage(userMessage(`Question ${turn}.`, "prompt"));
    await session.strand.addMessage(partialReply([{ type: "text", delta: `Answer ${turn}.` }], "", "end"));
  }
  const recent = await session.send({ type: "transcript", last: 7 });
  const rest = await session.send({ type: "transcript", until: recent.earlier });
  expect(recent.events).toHaveLength(7);
  expect([...rest.events, ...recent.events]).toEqual((await session.send({ type: "transcript" })).events);
  await session.close();

  const terminal = await Terminal.open(box, ["-c"]);
  await terminal.sees("Answer 599.");
  terminal.type(ctrl("o"));
  await terminal.sees("q closes");
  terminal.type("/Question 0.\r");
  await terminal.sees("Answer 0.");
});
