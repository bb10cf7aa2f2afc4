import { expect, test } from "bun:test";
import { canIsolate } from "../../tools/bench/isolation.ts";
import { lacking, ROOT } from "../support/needs.ts";

const skipped = lacking("process and mount namespaces", canIsolate());

test.skipIf(skipped)("a short soak with every fault loses nothing and leaves nothing behind", async () => {
  const soak = Bun.spawn([process.execPath, `${ROOT}/tools/soak/soak.ts`, "--steps", "200"], { env: {} });
  const report = await soak.stdout.text();
  expect(report).toContain("No problems.");
  for (const sign of ["SIGKILL", "stall", "rate limit", "failed storage", "interrupted"])
    expect(report).toContain(sign);
});
