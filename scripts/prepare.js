// npm runs this to pack the package, and to install it from a git URL or a folder.
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const root = resolve(fileURLToPath(import.meta.url), "../..");
const { npm_command: command, npm_config_local_prefix: project = ".", npm_config_global: global } = process.env;

// It also runs it after installing this checkout's own dependencies, when nothing is to be built yet.
const installsDependencies = ["ci", "install"].includes(command) && resolve(project) === root && global !== "true";
if (!installsDependencies) {
  // The options of the npm that called us, such as --global, are not meant for the build.
  const env = { ...process.env, npm_config_global: "false", npm_config_dry_run: "false" };
  const build = "npm run build:lib && npm run build -- --outfile dist/bin/agent.exe";
  process.exit(spawnSync(build, { cwd: root, env, stdio: ["ignore", 2, 2], shell: true }).status ?? 1);
}
