import { expect, test } from "bun:test";
import { lacksNamespaces, ROOT } from "../support/needs.ts";

test.skipIf(lacksNamespaces())("a short soak with every fault loses nothing and leaves nothing behind", async () => {
  const soak = Bun.spawn([process.execPath, `${ROOT}/tools/soak/soak.ts`, "--steps", "200"], { env: {} });
  const report = await soak.stdout.text();
  expect(report).toContain("No problems.");
  for (const sign of ["SIGKILL", "stall", "rate limit", "failed storage", "interrupted"])
    expect(report).toContain(sign);
});
