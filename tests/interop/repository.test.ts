import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { call } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { lacking, ROOT } from "../support/needs.ts";
import { NODE } from "./counterparts.ts";

test.skipIf(lacking("Node (see .ci/setup)", existsSync(NODE)))("tsc tells apart two methods of one name", async () => {
  await using box = new Box({
    "tsconfig.json": "{}",
    "a.ts": "export class Door {\n  shut() {}\n}\n",
    "b.ts": "export class Window {\n  shut() {}\n}\n",
    "all.ts": 'import { Door } from "./a";\nimport { Window } from "./b";\nnew Window().shut();\nnew Door().shut();\n',
  });
  const ask = async () => {
    box.script(call("symbol_context", { name: "shut", path: "all.ts" }));
    return (await box.run(["go", "--trust"])).tools[0].output;
  };
  expect(await ask()).toMatch(/^a\.ts:2[^]*a guess.*\n {2}all\.ts:3.*\n {2}all\.ts:4/);
  const args = JSON.stringify([join(ROOT, "node_modules/.bin/tsc"), "--lsp", "--stdio"]);
  box.configure(`[[lsp]]\ncommand = "${NODE}"\nargs = ${args}\nextensions = [".ts"]\nwait = 40`);
  expect(await ask()).toMatch(
    /^b\.ts:2[^]*Callers \(from the language server\):\n {2}all\.ts:3: new Window\(\)\.shut\(\);$/,
  );
});
