/** Builds the binary if a source is newer than it, then becomes it, in the directory where npm was called. */
import { statSync } from "node:fs";
import { resolve } from "node:path";

const ROOT = resolve(import.meta.dir, "..");
const BINARY = `${ROOT}/dist/agent${process.platform === "win32" ? ".exe" : ""}`;

const modified = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const sources = ["src/**", "scripts/**", "package-lock.json"].flatMap((pattern) => [
  ...new Bun.Glob(pattern).scanSync({ cwd: ROOT, absolute: true }),
]);

if (sources.some((source) => modified(source) > modified(BINARY))) {
  const build = Bun.spawnSync([process.execPath, `${ROOT}/scripts/build.ts`], { stdio: ["ignore", 2, 2] });
  if (!build.success) process.exit(1);
}
process.chdir(process.env.INIT_CWD ?? ".");
const argv = [BINARY, ...process.argv.slice(2)];
if (process.platform !== "win32") process.execve?.(BINARY, argv, process.env);
process.exit(Bun.spawnSync(argv, { stdio: ["inherit", "inherit", "inherit"] }).exitCode);
