/** The test that a request wants to pass. A very small model never runs it, and reports success all the same. */
import { extname } from "node:path";
import { GATE } from "../../session/authorize.ts";
import type { FeatureContext } from "../../session/feature.ts";
import { shellWord } from "../../system/text.ts";
import type { ShownFile } from "./rewrite.ts";
import { judgesBy } from "./wording.ts";

export type NamedTest = { path: string; command: string };

/** The test did not get as far as the code, so its failure says nothing about a change. */
export const DID_NOT_START = /: (?:command )?not found|No module named|Cannot find (?:module|package)/;

/** Undefined if the file needs a runner that its text does not reveal. */
function runnerOf({ path, text }: ShownFile): string | undefined {
  // Python's cache misses an edit that keeps a file's size within one second.
  if (extname(path) === ".py") {
    if (/^(?:async )?def test|^class Test(?!.*TestCase)/m.test(text)) return "python3 -B -m pytest -q";
    return text.includes("TestCase") ? "python3 -B -m unittest" : "python3 -B";
  }
  const standsAlone = text.includes("node:test") || !/\b(?:expect|describe|it|test)\(/.test(text);
  return /^\.[cm]?js$/.test(extname(path)) && standsAlone ? "node" : undefined;
}

/** Undefined also if a check will run anyway, or if nobody could allow the command. */
export async function namedTest(
  session: FeatureContext,
  files: readonly ShownFile[],
  request: string,
): Promise<NamedTest | undefined> {
  const file = files.find(({ path, readOnly }) => readOnly && request.includes(path) && judgesBy(request, path));
  const runner = file && runnerOf(file);
  if (!runner || file.path.startsWith("-") || session.settings.config.verify.command) return undefined;
  const command = `${runner} ${shellWord(file.path)}`;
  const call = { tool: "bash", args: { command }, effects: { command } };
  const { verdict } = await session.service(GATE).judge(call, session.mode);
  return verdict === "allow" || (verdict === "ask" && session.interactive) ? { path: file.path, command } : undefined;
}
