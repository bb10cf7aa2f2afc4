/** The tasks: small repositories with a check that the agent can see, and one that it cannot. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as v from "valibot";

const FOLDER = join(import.meta.dir, "tasks");
const CHECK_TIMEOUT_MS = 20_000;

/** `-B`, since Python's cache misses an edit that keeps a file's size within one second. */
const LANGUAGES = {
  python: { file: "check.py", run: ["python3", "-B"] },
  javascript: { file: "check.js", run: ["node"] },
};

const files = v.record(v.string(), v.string());
const TASK = v.strictObject({
  prompt: v.string(),
  language: v.picklist(["python", "javascript"]),
  visible: v.string(),
  hidden: v.string(),
  files,
  solution: files,
});

export type Task = v.InferOutput<typeof TASK> & { name: string };

export function loadTasks(): Task[] {
  return readdirSync(FOLDER)
    .sort()
    .map((file) => ({
      ...v.parse(TASK, Bun.TOML.parse(readFileSync(join(FOLDER, file), "utf8"))),
      name: basename(file, ".toml"),
    }));
}

export function writeFiles(root: string, contents: Record<string, string | object>): void {
  for (const [path, content] of Object.entries(contents)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === "string" ? content : JSON.stringify(content));
  }
}

export function visibleCheck({ language }: Task): string {
  const { run, file } = LANGUAGES[language];
  return [...run, file].join(" ");
}

export function createRepository(task: Task, project: string): void {
  writeFiles(project, { ...task.files, [LANGUAGES[task.language].file]: task.visible, ".gitignore": "__pycache__\n" });
  const commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm init";
  const env = { PATH: process.env.PATH };
  if (!Bun.spawnSync(["sh", "-c", commit], { cwd: project, env }).success) throw new Error("git failed");
}

/** Goes before a command, which can then write only to `writable` and leaves no process behind. */
export function confinedTo(...writable: string[]): string[] {
  const mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
  const binds = writable.flatMap((path) => ["--bind", path, path]);
  return ["bwrap", ...mounts, ...binds, "--unshare-pid", "--cap-drop", "ALL", "--die-with-parent", "--new-session"];
}

/** The check comes from the task, so changing the repository's copy gains nothing. It runs a model's code, confined. */
export function passes(task: Task, check: "visible" | "hidden", project: string): boolean {
  return Bun.spawnSync([...confinedTo(project), "--unshare-net", ...LANGUAGES[task.language].run, "-"], {
    cwd: project,
    env: { PATH: process.env.PATH },
    stdin: new Blob([task[check]]),
    timeout: CHECK_TIMEOUT_MS,
  }).success;
}

/** Throws unless both checks fail on the untouched task and pass on its reference solution. */
export function validate(task: Task, project: string): void {
  const checks = ["visible", "hidden"] as const;
  createRepository(task, project);
  const early = checks.find((check) => passes(task, check, project));
  if (early) throw new Error(`${task.name}: the ${early} check passes on the untouched task`);
  writeFiles(project, task.solution);
  const late = checks.find((check) => !passes(task, check, project));
  if (late) throw new Error(`${task.name}: the ${late} check fails on the reference solution`);
}
