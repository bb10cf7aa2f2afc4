// The GitHub Action. It starts no shell, so an input is never anything but one argument.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { install } from "./install.js";
import { annotate, input, log, quoted, setOutputs, summarise } from "./runner.js";

/** Through these, a command of the model's could steer later steps or act as the job. */
const WITHHELD = /^(?:INPUT_|ACTIONS_|GITHUB_(?:ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)$)/;
const LOGGED_LENGTH = 2000;

const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name)));
const folder = mkdtempSync(join(process.env.RUNNER_TEMP, "agent-"));
const flag = (name, value = input(name)) => (value ? [`--${name}=${value}`] : []);

/** Runs the program, passing each line that it prints to `onLine`, and returns its exit code. */
async function agent(args, onLine, stdin = "") {
  const more = input("args")
    .split("\n")
    .flatMap((line) => line.trim() || []);
  const child = spawn(await install(folder), [...args, ...flag("model"), ...flag("mode"), ...more], { env });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
  // It may refuse its arguments and end without reading.
  child.stdin.on("error", () => {}).end(stdin);
  createInterface(child.stdout).on("line", onLine);
  createInterface(child.stderr).on("line", log);
  const [code] = await once(child, "close");
  return code ?? 1;
}

/** The working tree as a git tree, made in an index of our own. Undefined outside a repository. */
function snapshot() {
  const options = { env: { ...env, GIT_INDEX_FILE: join(folder, "index") }, encoding: "utf8" };
  // Tracked files count even where they are ignored.
  spawnSync("git", ["read-tree", "HEAD"], options);
  if (spawnSync("git", ["add", "--all"], options).status !== 0) return undefined;
  return spawnSync("git", ["write-tree"], options).stdout.trim();
}

function savePatch(before) {
  const after = before && snapshot();
  if (!after || after === before) return;
  const patch = join(folder, "changes.patch");
  spawnSync("git", ["diff-tree", "--patch", "--binary", `--output=${patch}`, before, after], { env });
  setOutputs({ patch });
  summarise(`### Changes\n\n${quoted(readFileSync(patch, "utf8"))}`);
}

async function run() {
  const [events, before] = [join(folder, "events.ndjson"), snapshot()];
  let result = { status: "failed", text: "", denied: [], error: { message: "The program gave no result." } };
  const onLine = (line) => {
    appendFileSync(events, `${line}\n`);
    const event = JSON.parse(line);
    if (event.type === "tool_start") log(`${event.name} ${JSON.stringify(event.arguments)}`.slice(0, LOGGED_LENGTH));
    if (event.type === "tool_end") log(event.output.slice(0, LOGGED_LENGTH));
    if (event.type === "notice" && event.level === "warning") annotate("warning", event.message);
    if (event.type === "result") result = event;
  };
  const code = await agent(["run", "-"], onLine, input("prompt"));
  const { status, text, denied, error } = result;
  log(text);
  for (const denial of denied) annotate("warning", `${denial.reason} ${denial.flag ?? ""}`);
  if (error) annotate("error", error.message);
  setOutputs({ status, text, events });
  summarise(`## agent: ${status}\n\n${quoted([text, error?.message].filter(Boolean).join("\n\n"))}`);
  savePatch(before);
  return code;
}

async function review() {
  const [report, sarif, page] = ["json", "sarif", "md"].map((ending) => join(folder, `review.${ending}`));
  const base = input("base") || (env.GITHUB_BASE_REF && `origin/${env.GITHUB_BASE_REF}`);
  const saves = [report, sarif, page].flatMap((path) => flag("save", path));
  const args = ["review", "diff", "--format=github", ...flag("base", base), ...flag("goal", input("prompt")), ...saves];
  // In this format the program prints only annotations, which it has escaped.
  const code = await agent(args, console.log);
  if (!existsSync(report)) annotate("error", `The review did not run (exit code ${code}); the log says why.`);
  else {
    setOutputs({ decision: JSON.parse(readFileSync(report, "utf8")).decision, report, sarif });
    summarise(readFileSync(page, "utf8"));
  }
  return code;
}

try {
  const command = new Map(Object.entries({ run, review })).get(input("command") || "run");
  if (!command) throw new Error(`The command is run or review, not "${input("command")}".`);
  process.exitCode = await command();
} catch (error) {
  annotate("error", error.message);
  process.exitCode = 2;
}
setOutputs({ "exit-code": process.exitCode });
