import { expect, test } from "bun:test";
import { call, say } from "../../tools/model-server/server.ts";
import { Box, until } from "../support/box.ts";

test("of several processes that read a file and then write it at once, one succeeds and the rest are told", async () => {
  await using box = new Box({ "a.txt": "start\n" });
  const names = ["writer-1", "writer-2", "writer-3", "writer-4"];
  const steps = new Map(names.map((name) => [name, 0]));
  box.model.play({
    async respond({ texts }) {
      const name = names.find((one) => texts.join().includes(one))!;
      const step = steps.get(name)!;
      steps.set(name, step + 1);
      if (step !== 1) return step === 0 ? call("read", { path: "a.txt" }) : say("Done.");
      await until(() => [...steps.values()].every((count) => count > 1));
      return call("write", { path: "a.txt", content: name });
    },
  });
  const writes = (await Promise.all(names.map((name) => box.run([name])))).map(({ tools }) => tools[1]);
  expect(names.filter((_name, index) => writes[index].ok)).toEqual([box.read("a.txt")]);
  expect(writes.filter(({ output }) => output.includes("has changed since you read it"))).toHaveLength(3);
});
