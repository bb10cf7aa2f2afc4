/** Builds `dist/TARGET/agent` for every target, or those named. All but this machine's own hold bytecode. */
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import lock from "../../package-lock.json";
import { compile, ROOT } from "../build.ts";
import { binaryOf, chosenTargets, programName, run, RUNTIMES } from "./targets.ts";

const LOCKED: Record<string, { version: string; integrity?: string }> = lock.packages;
const LIBC = existsSync("/etc/alpine-release") ? "-musl" : "";
const HOST = `${process.platform.replace("win32", "windows")}-${process.arch}${LIBC}`;

/** npm installs only this machine's Bun. Another is fetched once, and must be the one that the lockfile names. */
function runtimeOf(target: string): string {
  const name = RUNTIMES[target]!;
  const { version, integrity } = LOCKED[`node_modules/${name}`]!;
  const folder = join(ROOT, "dist/runtimes", `${target}-${version}`);
  const runtime = join(folder, "package/bin", programName("bun", target));
  if (existsSync(runtime)) return runtime;
  mkdirSync(folder, { recursive: true });
  const tarball = run(["npm", "pack", `${name}@${version}`, "--loglevel=error"], folder);
  const found = `sha512-${Bun.SHA512.hash(readFileSync(join(folder, tarball)), "base64")}`;
  if (found !== integrity) throw new Error(`${name} is ${found}, not the lockfile's ${integrity}.`);
  run(["tar", "-xf", tarball], folder);
  rmSync(join(folder, tarball));
  return runtime;
}

for (const target of chosenTargets()) {
  const cross = target === HOST ? undefined : { target, runtime: runtimeOf(target) };
  await compile({ outfile: binaryOf(target), cross });
}
