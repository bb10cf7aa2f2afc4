/** What Windows has in place of process groups, file locks and a standard shell. */
import { dlopen } from "bun:ffi";
import { existsSync, fstatSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "./paths.ts";

const [EXCLUSIVE_NONBLOCKING, SET_QUOTA_AND_TERMINATE, KILL_ON_CLOSE] = [3, 0x101, 0x2000];
const [ACCOUNTING, LIMITS] = [1, 9];
/** Quoted text and here-documents, which stay as they are, or a redirection to cmd's null device. */
const NUL_OR_TEXT = /\\.|'[^']*'|"(?:\\.|[^"\\])*"|<<[^]*|(>\s*)nul(?=[\s;&|)]|$)/gi;
const POWERSHELL_UTF8 = "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new();";

function bind() {
  const kernel = dlopen("kernel32.dll", {
    AssignProcessToJobObject: { args: ["i64", "i64"], returns: "i32" },
    CloseHandle: { args: ["i64"], returns: "i32" },
    CreateJobObjectW: { args: ["ptr", "ptr"], returns: "i64" },
    LockFileEx: { args: ["i64", "u32", "u32", "u32", "u32", "ptr"], returns: "i32" },
    OpenProcess: { args: ["u32", "i32", "u32"], returns: "i64" },
    QueryInformationJobObject: { args: ["i64", "i32", "ptr", "u32", "ptr"], returns: "i32" },
    SetInformationJobObject: { args: ["i64", "i32", "ptr", "u32"], returns: "i32" },
    TerminateJobObject: { args: ["i64", "u32"], returns: "i32" },
  });
  // Descriptors belong to the runtime's own C library, so only it knows their handles.
  const own = dlopen(process.execPath, { uv_get_osfhandle: { args: ["i32"], returns: "i64" } });
  return { ...kernel.symbols, ...own.symbols };
}

let bound: ReturnType<typeof bind> | undefined;
const system = () => (bound ??= bind());
const jobs = new Map<number, bigint>();

/** A lock bars reading here, so it is taken on a byte far past any file's end. A directory cannot be locked. */
export function lockFile(descriptor: number): boolean {
  if (fstatSync(descriptor).isDirectory()) return true;
  const { LockFileEx, uv_get_osfhandle: handleOf } = system();
  const position = BigUint64Array.of(0n, 0n, 1n << 62n, 0n);
  return LockFileEx(handleOf(descriptor), EXCLUSIVE_NONBLOCKING, 0, 1, 0, position) !== 0;
}

/** Puts a new process, and so all that it starts, in a job that the system ends when we do. */
export function beginJob(pid: number): void {
  const kernel = system();
  const [job, child] = [kernel.CreateJobObjectW(null, null), kernel.OpenProcess(SET_QUOTA_AND_TERMINATE, 0, pid)];
  const limits = new Uint32Array(36).fill(KILL_ON_CLOSE, 4, 5);
  kernel.SetInformationJobObject(job, LIMITS, limits, limits.byteLength);
  kernel.AssignProcessToJobObject(job, child);
  kernel.CloseHandle(child);
  jobs.set(pid, job);
}

/** As `signalGroup`, but there is no asking a process to end: any signal kills. */
export function signalJob(pid: number, signal: NodeJS.Signals | 0): boolean {
  const [kernel, job, counts] = [system(), jobs.get(pid), new Uint32Array(12)];
  if (job === undefined) return false;
  kernel.QueryInformationJobObject(job, ACCOUNTING, counts, counts.byteLength, null);
  const active = counts[10]! > 0;
  if (active && signal) kernel.TerminateJobObject(job, 1);
  if (!active && jobs.delete(pid)) kernel.CloseHandle(job);
  return active;
}

/** The `bash` on the path may be the door to WSL, so Git's is looked for beside Git. */
export function gitBash({ PATH, Path, ProgramFiles }: Environment): string | undefined {
  const git = Bun.which("git", { PATH: PATH ?? Path ?? "" });
  const homes = [git && join(git, "../.."), git && join(git, "../../.."), ProgramFiles && join(ProgramFiles, "Git")];
  return homes.flatMap((home) => (home ? join(home, "bin/bash.exe") : [])).find((path) => existsSync(path));
}

/** Either shell first switches its hidden console to UTF-8, which the programs that it starts then write. */
export function windowsShell(command: string, env: Environment): string[] {
  const bash = gitBash(env);
  if (bash) {
    const mended = command.replace(NUL_OR_TEXT, (text, arrow?: string) => (arrow ? `${arrow}/dev/null` : text));
    return [bash, "-c", `chcp.com 65001 >/dev/null 2>&1 </dev/null; export PYTHONUTF8=1; ${mended}`];
  }
  const powershell = Bun.which("pwsh", { PATH: env.PATH ?? env.Path ?? "" }) ?? "powershell.exe";
  return [
    powershell,
    "-NoProfile",
    "-NonInteractive",
    "-Command",
    `${POWERSHELL_UTF8} $env:PYTHONUTF8 = 1; ${command}`,
  ];
}

/** For the model, which must know what its commands are given to. */
export function platformName(env: Environment): string {
  if (process.platform !== "win32") return process.platform;
  return `Windows; the bash tool runs ${gitBash(env) ? "Git Bash" : "PowerShell"}`;
}
