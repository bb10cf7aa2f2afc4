/** The examples, run from a package that was packed and installed. */
import { afterAll, beforeAll, expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { TOKEN } from "../../tools/cluster/served.ts";
import { call, say } from "../../tools/model-server/server.ts";
import { BINARY, Box } from "../support/box.ts";
import { ROOT } from "../support/needs.ts";
import { serve } from "../support/serve.ts";

const RUNTIMES = { node: Bun.which("node")!, bun: process.execPath };
const box = new Box({ "package.json": '{"type":"module"}' });
afterAll(() => box[Symbol.asyncDispose]());

async function execute(command: string[], cwd = box.project) {
  const PATH = `${dirname(RUNTIMES.node)}:${box.env.PATH}`;
  const env = { ...box.env, PATH, AGENT_BINARY: BINARY, AGENT_SERVE_TOKEN: TOKEN };
  const child = Bun.spawn(command, { cwd, env, stderr: "pipe" });
  const [stdout, stderr] = await Promise.all([child.stdout.text(), child.stderr.text()]);
  if (await child.exited) throw new Error(`${command.join(" ")}: ${stdout}${stderr}`);
  return stdout;
}

beforeAll(async () => {
  const npm = [Bun.which("npm")!, "--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier"];
  await execute([process.execPath, "scripts/build-library.ts"], ROOT);
  const tarball = (await execute([...npm, "pack", "--pack-destination", box.root], ROOT)).trim().split("\n").at(-1)!;
  await execute([...npm, "install", join(box.root, tarball)]);
  cpSync(box.path("node_modules/strand-agent/examples"), box.project, { recursive: true });
});

for (const [name, runtime] of Object.entries(RUNTIMES)) {
  test(`the examples run under ${name}`, async () => {
    box.script(say("A project."));
    expect(await execute([runtime, "one-line.mjs"])).toBe("A project.\n");

    const orders = [1000, 8].map((amount) => call("order", { part: "bolts", amount }));
    box.script(call("count_stock", { part: "bolts" }), ...orders, say("Stocked."));
    expect(await execute([runtime, "own-tools.mjs"])).toBe("Stocked.\nBolts: 20\n");
    expect(box.model.requests()[0]!.toolNames).toEqual(["count_stock", "order"]);

    box.script(say("OK."), say("Memory."), say("Disk."), ({ texts }) => say(String(texts.includes("Disk."))));
    expect(await execute([runtime, "fork-and-resume.mjs"])).toBe("Memory.\nDisk.\nfalse\n");

    box.script(say("src"));
    expect(await execute([runtime, "server.mjs", (await serve(box)).url])).toBe("src\n[done]\n");
  });
}

test("under Bun the wires and strands work alone, and the engine finds the programs that it starts", async () => {
  expect(await execute([RUNTIMES.bun, "parts.mjs"])).toBe("Short title\n");
  box.write("notes/needle.txt", "a needle\n");
  box.write("sandboxed.mjs", 'await (await import("strand-agent")).run("Go.", { mode: "accept-edits" });');
  box.script(call("grep", { pattern: "(a|b)+ ne+dle", path: "notes" }), call("bash", { command: "cat notes/*" }));
  await execute([RUNTIMES.bun, "sandboxed.mjs"]);
  expect(JSON.stringify(box.bodies().at(-1).messages).match(/a needle/g)).toHaveLength(2);
});

test("under Bun the review works alone", async () => {
  box.model.play({ respond: () => say(JSON.stringify({ summary: "Sound.", findings: [], tests: [] })) });
  box.write(
    "review.mjs",
    `import { review } from "strand-agent/review";
     console.log((await review({ kind: "plan", goal: "Cache queries.", plan: "Add a map." })).decision);`,
  );
  expect(await execute([RUNTIMES.bun, "review.mjs"])).toBe("approve\n");
});

test("the types check the examples, and infer a tool's arguments", async () => {
  box.write(
    "wrong.ts",
    `import { defineTool } from "strand-agent";
     const parameters = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] } as const;
     // @ts-expect-error A number has no length.
     defineTool({ name: "n", description: "", parameters, run: ({ n }) => n.length });`,
  );
  const checks = { strict: true, noEmit: true, allowJs: true, checkJs: true, module: "nodenext", target: "es2022" };
  const compilerOptions = { ...checks, types: ["node"], typeRoots: [join(ROOT, "node_modules/@types")] };
  box.write("tsconfig.json", JSON.stringify({ compilerOptions, include: ["*.mjs", "*.ts"] }));
  expect(await execute([RUNTIMES.node, join(ROOT, "node_modules/typescript/bin/tsc")])).toBe("");
});
