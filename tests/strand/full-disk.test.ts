import { expect, spyOn, test } from "bun:test";
import { partialReply, textOf, userMessage } from "../../src/protocol/messages.ts";
import { JsonlWriter } from "../../src/strand/jsonl-writer.ts";
import { JsonlStore } from "../../src/strand/jsonl.ts";
import { Strand } from "../../src/strand/strand.ts";
import { fold, readWhole } from "../../src/strand/tree.ts";
import { Box } from "../support/box.ts";

test("a reply that a full disk cut short is kept once there is room again", async () => {
  await using box = new Box();
  const store = new JsonlStore(box.data);
  const strand = Strand.begin(store, { cwd: box.project });
  const ask = (text: string) => strand.addMessage(userMessage(text, "prompt"));
  const shown = [{ type: "text", delta: "Shown" }] as const;
  await ask("one");
  await strand.addDrafts(shown);
  {
    using _full = spyOn(JsonlWriter.prototype, "append").mockRejectedValue(new Error("No space left"));
    await expect(strand.addMessage(partialReply(shown, "a/b", "error"))).rejects.toThrow("No space");
    await expect(ask("refused")).rejects.toThrow("No space");
  }
  await ask("two");
  await ask("three");
  await strand.close();
  const { branch } = await readWhole(store, strand.id);
  expect(fold(branch).messages.map(textOf)).toEqual(["one", "Shown", "two", "three"]);
});
