import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ROOT } from "./support/needs.ts";

const SOURCE = join(ROOT, "src");
const LAYERS = [
  ["protocol", "system", "config", "models", "wires", "strand", "policy", "workspace", "tools", "context"],
  ["engine", "links", "team", "review", "runtime", "sdk", "serve", "tui", "cli", "main.ts"],
].flat();

const imports = [...new Bun.Glob("**/*.ts").scanSync(SOURCE)].flatMap((file) => {
  const text = readFileSync(join(SOURCE, file), "utf8");
  return [...text.matchAll(/(?:^(?:import|export) (type )?[^;]*?from |\bimport\()"([^"]+)"/gm)].map(
    ([, type, target]) => ({
      file,
      typeOnly: type !== undefined,
      target: target!.startsWith(".") ? relative(SOURCE, join(SOURCE, dirname(file), target!)) : target!,
      local: target!.startsWith("."),
    }),
  );
});
const layerOf = (path: string) => LAYERS.indexOf(path.split("/")[0]!);

test("every source folder has a place in the order", () => {
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(({ file }) => layerOf(file) < 0)).toEqual([]);
});

test("a folder imports only from the folders before it", () => {
  expect(imports.filter(({ file, target, local }) => local && layerOf(target) > layerOf(file))).toEqual([]);
});

test("the protocol imports nothing", () => {
  expect(imports.filter(({ file, target }) => layerOf(file) === 0 && layerOf(target) !== 0)).toEqual([]);
});

test("the terminal UI reaches the engine only through the protocol", () => {
  const inner = ["engine", "runtime", "strand", "wires", "team", "links"];
  const reaching = imports.filter(
    ({ file, target }) => file.startsWith("tui/") && inner.includes(target.split("/")[0]!),
  );
  expect(reaching).toEqual([]);
});

test("vendor SDKs give only their types", () => {
  const vendor = /^(?:@anthropic-ai\/|openai|@google\/|@modelcontextprotocol\/|@agentclientprotocol\/|@a2a-js\/)/;
  expect(imports.filter(({ target, typeOnly }) => vendor.test(target) && !typeOnly)).toEqual([]);
});
