import { expect, test } from "bun:test";
import { liveGroups } from "../../src/system/posix.ts";
import { until } from "../support/box.ts";
import { ROOT } from "../support/needs.ts";

const KILLED_WHILE_STARTING = `
import { guardWriter, openPipe } from "${ROOT}/src/system/posix.ts";
const { write } = openPipe();
guardWriter(write);
const { pid } = Bun.spawn(["/bin/sleep", "45"], { stdio: ["ignore", write, "ignore"], detached: true });
await Bun.write(Bun.stdout, String(pid));
process.kill(process.pid, "SIGKILL");
`;

test.skipIf(process.platform !== "linux")(
  "a command ends even if we are killed before we know its number",
  async () => {
    const pid = Number(await Bun.spawn([process.execPath, "-e", KILLED_WHILE_STARTING], { env: {} }).stdout.text());
    expect(pid).toBeGreaterThan(1);
    await until(() => liveGroups([pid]).length === 0);
  },
);
