import { expect, test } from "bun:test";
import { Box } from "../../support/box.ts";
import { lacksNamespaces, LOOPBACK_ONLY } from "../../support/needs.ts";
import { counterpart, lacksCounterpart, NODE } from "../counterparts.ts";

const CLIENT = `${process.execPath} ${import.meta.dir}/conformance-client.ts`;

test.skipIf(lacksCounterpart("mcp", "conformance") || lacksNamespaces()).each(["2025-11-25", "2026-07-28"])(
  "the client scenarios that revision %s requires",
  async (revision) => {
    await using box = new Box();
    const suite = [NODE, counterpart("mcp", "conformance"), "client", "--command", CLIENT, "--requirements", revision];
    const child = Bun.spawn([...LOOPBACK_ONLY, ...suite, "--timeout", "150000"], {
      cwd: box.project,
      env: box.env,
      stderr: "ignore",
    });
    const report = await child.stdout.text();
    expect(await child.exited, report).toBe(0);
  },
  180_000,
);
