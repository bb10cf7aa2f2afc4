/** Compiles `dist/agent` ahead of time, and fails if it is over the size budget. */
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { bundlerPlugins } from "./bundler-plugins.ts";

const BUDGET_MB = 60;
const ROOT = resolve(import.meta.dir, "..");

/** Loading native code stops the compiler from proving these unused. Reaching one fails at run time. */
const REMOVED_FEATURES = [
  ["interpreter", "bundler", "macros", "test", "inspector", "profiler", "source-maps", "native-addons", "plugin"],
  ["intl", "temporal", "webassembly", "node-vm", "shadow-realm", "module-graph", "bun-jsc", "process-report"],
  ["image", "redis", "s3", "html-rewriter", "shell", "webview", "cron", "secrets", "fs-router", "password"],
  ["http2", "http3", "websocket", "udp", "ipc", "dialogs", "reload", "open-in-editor"],
  ["archive", "bun-info", "brotli", "mmap", "markdown", "toml", "json5", "jsonl", "xml", "semver", "color", "cookie"],
  ["csrf", "url-pattern", "terminal", "node-crypto"],
].flat();

function commit(): string {
  const git = Bun.which("git") && Bun.spawnSync(["git", "rev-parse", "--short=12", "HEAD"], { cwd: ROOT });
  return git && git.success ? git.stdout.toString().trim() : "unknown";
}

const { values } = parseArgs({ options: { outfile: { type: "string" }, explain: { type: "string" } } });
const outfile = resolve(values.outfile ?? `${ROOT}/dist/agent`);

// bun-types does not describe these options yet.
const compile = {
  outfile,
  aot: true,
  aotExplain: values.explain,
  trim: { locales: ["en"], remove: REMOVED_FEATURES },
  functionSource: false,
  disallowCodeGenerationFromStrings: "strict",
  autoloadDotenv: false,
  autoloadBunfig: false,
};

const { logs } = await Bun.build({
  entrypoints: [`${ROOT}/src/main.ts`],
  define: { BUILD_COMMIT: JSON.stringify(commit()) },
  plugins: bundlerPlugins,
  compile,
});
for (const log of values.explain ? logs : logs.filter(({ level }) => level === "warning")) console.error(log);

const megabytes = statSync(outfile).size / 1e6;
console.error(`${outfile}: ${megabytes.toFixed(1)} MB of ${BUDGET_MB} MB`);
if (megabytes > BUDGET_MB) process.exit(1);
