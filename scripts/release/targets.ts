import { join } from "node:path";
import { ROOT } from "../build.ts";

/** Each target, and the npm package that holds its Bun. */
export const RUNTIMES: Record<string, string> = {
  "linux-x64": "@oven/bun-linux-x64",
  "linux-x64-musl": "@oven/bun-linux-x64-musl",
  "linux-arm64": "@oven/bun-linux-aarch64",
  "darwin-x64": "@oven/bun-darwin-x64",
  "darwin-arm64": "@oven/bun-darwin-aarch64",
  "windows-x64": "@oven/bun-windows-x64",
};

export const programName = (name: string, target: string): string => name + (target.includes("windows") ? ".exe" : "");
export const binaryOf = (target: string): string => join(ROOT, "dist", target, programName("agent", target));

/** The targets on the command line, or all. */
export function chosenTargets(): string[] {
  const [named, known] = [process.argv.slice(2), Object.keys(RUNTIMES)];
  const unknown = named.find((target) => !known.includes(target));
  if (unknown) throw new Error(`There is no target ${unknown}. Choose from ${known.join(", ")}.`);
  return named.length > 0 ? named : known;
}

/** Returns the command's output, and throws if it fails. */
export function run(command: string[], cwd: string): string {
  const child = Bun.spawnSync(command, { cwd, stderr: "inherit" });
  if (!child.success) throw new Error(`${command.join(" ")} failed.`);
  return child.stdout.toString().trim();
}
