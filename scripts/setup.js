// Installs the dependencies if they are missing or out of date. It runs on Node, because Bun is one of them.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const modified = (path) => statSync(root + path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  // Standard output is the agent's alone.
  const options = { cwd: root, stdio: ["ignore", 2, 2], shell: process.platform === "win32" };
  process.exit(
    spawnSync("npm", ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], options).status ?? 1,
  );
}
