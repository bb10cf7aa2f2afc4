/** Compiles `dist/agent` ahead of time, and fails if it is over the size budget. */
import { copyFileSync, renameSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { bundlerPlugins } from "./bundler-plugins.ts";
import { lateRegExps } from "./late-regexps.ts";
import { packedCatalog } from "./packed-catalog.ts";

const BUDGET_MB = { native: 60, cross: 110 };
export const ROOT = resolve(import.meta.dir, "..");
/** The program, then its workers. Only the ahead-of-time compiler finds those by itself. */
export const ENTRIES = ["main.ts", "workspace/search-worker.ts", "features/undo/scan-worker.ts"];

/** Loading native code stops the compiler from proving these unused. Reaching one fails at run time. */
const REMOVED_FEATURES = [
  ["interpreter", "bundler", "macros", "test", "inspector", "profiler", "source-maps", "native-addons", "plugin"],
  ["intl", "temporal", "webassembly", "node-vm", "shadow-realm", "module-graph", "bun-jsc", "process-report"],
  ["redis", "s3", "html-rewriter", "shell", "webview", "cron", "secrets", "fs-router", "password"],
  ["http2", "http3", "websocket", "udp", "ipc", "dialogs", "reload", "open-in-editor"],
  ["archive", "bun-info", "brotli", "mmap", "toml", "json5", "jsonl", "xml", "semver", "color", "cookie"],
  ["csrf", "url-pattern", "node-crypto"],
].flat();

function commit(): string {
  const git = Bun.which("git") && Bun.spawnSync(["git", "rev-parse", "--short=12", "HEAD"], { cwd: ROOT });
  return git && git.success ? git.stdout.toString().trim() : "unknown";
}

export interface Compilation {
  outfile: string;
  /** Another platform, and its Bun. Machine code can only be made for this one, so the result holds bytecode. */
  cross?: { target: string; runtime: string };
  /** More of Bun's `compile` options. */
  options?: Record<string, unknown>;
}

/** Recorded starts, by which the machine code is laid out. They count in the order of their names. */
function orderProfiles(): string[] | undefined {
  const profiles = [...new Bun.Glob("scripts/order/*.order").scanSync({ cwd: ROOT, absolute: true })].sort();
  return profiles.length > 0 ? profiles : undefined;
}

export async function compile({ outfile, cross, options }: Compilation): Promise<void> {
  // bun-types does not describe these options yet.
  const settings = {
    outfile,
    ...(cross
      ? { target: `bun-${cross.target}` as Bun.Build.CompileTarget, executablePath: cross.runtime }
      : { aot: true, aotOrder: orderProfiles(), functionSource: false }),
    trim: { locales: ["en"], remove: REMOVED_FEATURES.filter((feature) => !(cross && feature === "interpreter")) },
    disallowCodeGenerationFromStrings: "strict",
    autoloadDotenv: false,
    autoloadBunfig: false,
    ...options,
  };
  const { logs } = await Bun.build({
    entrypoints: (cross ? ENTRIES : ENTRIES.slice(0, 1)).map((entry) => `${ROOT}/src/${entry}`),
    ...(cross && { bytecode: true, format: "esm", minify: true, naming: "[name].[ext]" }),
    define: { BUILD_COMMIT: JSON.stringify(commit()) },
    plugins: [...bundlerPlugins, packedCatalog, ...(cross ? [] : [lateRegExps(orderProfiles() ?? [])])],
    compile: settings,
  });
  for (const log of logs) if (options?.aotExplain || log.level === "warning") console.error(log);
  checkSize(outfile, BUDGET_MB[cross ? "cross" : "native"]);
}

export function checkSize(path: string, budget: number): void {
  const megabytes = statSync(path).size / 1e6;
  console.error(`${path}: ${megabytes.toFixed(1)} MB of ${budget} MB`);
  if (megabytes > budget) throw new Error(`${path} is over its budget.`);
}

if (import.meta.main) {
  const { values } = parseArgs({ options: { outfile: { type: "string" }, explain: { type: "string" } } });
  const outfile = values.outfile ?? `${ROOT}/dist/agent${process.platform === "win32" ? ".exe" : ""}`;
  await compile({ outfile: resolve(outfile), options: { aotExplain: values.explain } });
  // The compiler writes in small pieces, which Linux then caches and maps page by page. A copy starts a fifth sooner.
  copyFileSync(outfile, `${outfile}.copy`);
  renameSync(`${outfile}.copy`, outfile);
}
