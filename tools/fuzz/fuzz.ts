#!/usr/bin/env bun
/** Feeds mutated input to our parsers, each in a process of its own that is watched. See tools/README.md. */
import { openSync, readFileSync, writeSync } from "node:fs";
import { parseArgs } from "node:util";
import { AgentError } from "../../src/protocol/failure.ts";
import { Box } from "../../tests/support/box.ts";
import { Random } from "../../tests/support/random.ts";
import { mutate, pump, split, type Shape } from "./mutate.ts";
import { targets, type Target } from "./targets.ts";

const MEMORY_CAP_MB = 1000;
const HANG_MS = 30_000;
const PUMPED_LENGTH = 16_000;
/** A pumped input that takes this long is tried at four times the length, where quadratic work takes 16 times. */
const SUSPECT_MS = 10;
const SUPER_LINEAR = 10;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: "string", default: "5" },
    seed: { type: "string", default: "1" },
    /** Internal: where a child notes the input that it is on. */
    note: { type: "string" },
  },
});

function cpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

async function fuzz(name: string, target: Target, note: number): Promise<number> {
  const random = new Random(Number(values.seed));
  const finds = new Set<string>();
  const report = (kind: string, shape: Shape, detail = ""): void => {
    if (!finds.has(kind)) console.log(`${name}: ${kind} ${detail}\n  ${JSON.stringify(shape)}`);
    finds.add(kind);
  };
  async function time(shape: Shape, length: number): Promise<number> {
    writeSync(note, `${JSON.stringify(shape)} at ${length}\n`, 0);
    const [text, started] = [pump(shape, length), cpuMs()];
    try {
      await target.parse(text);
    } catch (error) {
      if (!(error instanceof AgentError)) report(String(error).slice(0, 120), shape, `at ${length}`);
    }
    return cpuMs() - started;
  }

  let cases = 0;
  for (const deadline = cpuMs() + Number(values.seconds) * 1000; cpuMs() < deadline; cases++) {
    const shape = split(mutate(target.samples, random), random);
    await time(shape, shape[1].length);
    if (cases % 10 !== 0 || (await time(shape, PUMPED_LENGTH)) < SUSPECT_MS) continue;
    const [short, long] = [await time(shape, PUMPED_LENGTH), await time(shape, PUMPED_LENGTH * 4)];
    if (long < Math.max(short, SUSPECT_MS) * SUPER_LINEAR) continue;
    report(`super-linear in ${JSON.stringify(shape[1])}`, shape, `${short.toFixed(0)} ms, then ${long.toFixed(0)}`);
  }
  console.log(`${name}: ${cases} cases, ${finds.size} finds`);
  return finds.size;
}

async function watch(name: string, box: Box): Promise<boolean> {
  const note = box.path(`${name}.note`);
  box.write(note, "");
  const flags = [`--seconds=${values.seconds}`, `--seed=${values.seed}`, `--note=${note}`];
  const env = { TMPDIR: box.root };
  const child = Bun.spawn([process.execPath, import.meta.path, name, ...flags], { env, stdout: "inherit" });
  const guard = setInterval(() => {
    const rssMb = Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1]) / 1000;
    const hung = Date.now() - Bun.file(note).lastModified > HANG_MS;
    if (!hung && !(rssMb > MEMORY_CAP_MB)) return;
    console.log(`${name}: ${hung ? "hangs" : "passes the memory cap"}\n  ${box.read(note).split("\n")[0]}`);
    clearInterval(guard);
    child.kill("SIGKILL");
  }, 100);
  return (await child.exited.finally(() => clearInterval(guard))) === 0;
}

await using box = new Box();
const all = targets(box);
for (const name of positionals.length > 0 ? positionals : Object.keys(all)) {
  if (!all[name]) throw new Error(`Choose from ${Object.keys(all).join(", ")}.`);
  const clean = values.note ? (await fuzz(name, all[name], openSync(values.note, "w"))) === 0 : await watch(name, box);
  if (!clean) process.exitCode = 1;
}
