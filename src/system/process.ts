/** Child processes. Each leads a session of its own, without our terminal, and none outlives this process unless it is released. */
import type { Spawn, Subprocess } from "bun";
import { closeSync } from "node:fs";
import { AgentError } from "../protocol/failure.ts";
import { logger } from "./log.ts";
import type { Environment } from "./paths.ts";
import { discardOutput, dismissGuard, guardGroups, guardWriter } from "./posix.ts";
import { lacksNullDevice, liveGroups, liveProcesses, openPipe, signalGroup } from "./posix.ts";
import { abortable, within } from "./time.ts";
import { beginJob } from "./windows.ts";

export { shellArgv, traceable } from "./posix.ts";

const WINDOWS = process.platform === "win32";
const GRACE_MS = 1000;
/** How long output is awaited after an exit, when something that was left behind holds the pipe. */
const DRAIN_MS = 100;
/** From closing its files to its end. */
const EXITING_MS = 5;
const LEFTOVER_POLL_MS = 1000;
const DEFAULT_MOST_BYTES = 4_000_000;

export interface Launch {
  argv: string[];
  cwd: string;
  env: Environment;
}

const running = new Set<number>();
let watchingExit = false;

function killAll(): void {
  if (running.size > 0) for (const group of liveGroups([...running])) signalGroup(group, "SIGKILL");
  dismissGuard();
}

function forget(group: number): void {
  if (running.delete(group) && !WINDOWS) guardGroups(running);
}

/** A group's number is given out again once it is empty, so it must not be remembered for longer. */
function forgetOnceEmpty(group: number): void {
  if (!running.has(group)) return;
  if (signalGroup(group, 0)) setTimeout(forgetOnceEmpty, LEFTOVER_POLL_MS, group).unref();
  else forget(group);
}

/** A process counts in its group for a while after its end, until it is reaped, and would pass for one left behind. */
async function discountEnded(group: number): Promise<void> {
  await Bun.sleep(WINDOWS ? DRAIN_MS : EXITING_MS);
  // Twice, since one look can miss the child of a process that forks and ends.
  if (!WINDOWS && liveGroups([group]).length === 0 && liveGroups([group]).length === 0) forget(group);
}

/** Arguments are left out: they can hold a credential in any form. */
function logProcess(program: string, child: Subprocess): void {
  const started = Date.now();
  logger?.write("spawn", { program, child: child.pid });
  void child.exited.then(() => {
    const { pid, exitCode, signalCode: signal } = child;
    logger?.write("exit", { program, child: pid, exitCode, signal, ms: Date.now() - started });
  });
}

/** Starts a program to talk to, such as a server, on pipes or on a terminal of its own. It throws if it cannot. */
export function startProcess<
  const In extends Spawn.Writable,
  const Out extends Spawn.Readable,
  const Err extends Spawn.Readable,
>({ argv, cwd, env }: Launch, io: [In, Out, Err] | Bun.TerminalOptions): Subprocess<In, Out, Err> {
  const streams = Array.isArray(io) ? { stdio: io } : { terminal: io };
  if (lacksNullDevice())
    throw new AgentError("unsupported", "No program can be started without /dev/null. Mount /dev.");
  const child = Bun.spawn<In, Out, Err>(argv, { cwd, env, ...streams, detached: !WINDOWS, windowsHide: true });
  if (logger) logProcess(argv[0]!, child);
  if (!watchingExit) process.on("exit", () => killAll());
  watchingExit = true;
  running.add(child.pid);
  if (WINDOWS) beginJob(child.pid);
  else guardGroups(running);
  void child.exited.then(() => forgetOnceEmpty(child.pid));
  return child;
}

/** True while the child, or anything that it left in its group, runs. */
export function isRunning({ pid }: { pid: number }): boolean {
  return running.has(pid) && signalGroup(pid, 0);
}

interface Traceable {
  pid: number;
  /** The pipe by which to find what has left the child's group, while anything holds it. */
  readonly tracer?: number | undefined;
}

const ownGroup = (pid: number): number[] => (running.has(pid) ? [pid] : []);

/** Whether all that is left of a child ignores hangups, as what `nohup` starts does. */
export function ignoresHangup({ pid }: { pid: number }): boolean {
  const left = liveProcesses(ownGroup(pid));
  return left.length > 0 && left.every(({ immune }) => immune);
}

/** Whether a child, and all that it started, waits for something. Only Linux tells. */
export function isAsleep({ pid }: { pid: number }): boolean {
  const all = process.platform === "linux" ? liveProcesses(ownGroup(pid)) : [];
  return all.length > 0 && all.every(({ asleep }) => asleep);
}

/** Does what a closing terminal does. False if nothing was left of the child. */
export function hangUp({ pid }: { pid: number }): boolean {
  return running.has(pid) && signalGroup(pid, "SIGHUP");
}

/** Lets what is left of a child outlive us, and returns its processes. */
export async function release(child: Streaming, hangUpFirst: boolean): Promise<number[]> {
  const { pid } = child;
  if (hangUpFirst && hangUp(child)) await Bun.sleep(DRAIN_MS);
  const pids = liveProcesses(ownGroup(pid), child.tracer).map((row) => row.pid);
  if (child.pipe !== undefined) discardOutput(child.pipe);
  forget(pid);
  return pids;
}

/** Asks a child and all that it started to end, and kills what is left after the grace. */
export async function terminate({ pid, tracer }: Traceable, graceMs = GRACE_MS): Promise<void> {
  if (!running.has(pid) && tracer === undefined) return;
  const deadline = Date.now() + graceMs;
  let groups = liveGroups(ownGroup(pid), tracer);
  for (const group of groups) signalGroup(group, "SIGTERM");
  for (let pause = 2; groups.length > 0 && Date.now() < deadline; pause = Math.min(pause * 2, 100)) {
    await Bun.sleep(pause);
    groups = liveGroups(groups);
  }
  for (const group of groups) signalGroup(group, "SIGKILL");
  forget(pid);
}

export function withoutPagers(env: Environment): Environment {
  return { ...env, PAGER: "cat", GIT_PAGER: "cat", MANPAGER: "cat" };
}

/** An environment in which programs open no editor or pager, and ask for no password. */
export function unattended(env: Environment): Environment {
  const editors = { EDITOR: "false", VISUAL: "false", GIT_EDITOR: "true", GIT_SEQUENCE_EDITOR: "true" };
  const prompts = { GIT_TERMINAL_PROMPT: "0", SSH_ASKPASS_REQUIRE: "never", GPG_TTY: undefined };
  return { ...withoutPagers(env), ...editors, ...prompts };
}

export interface Exit {
  /** Null if a signal ended it. */
  exitCode: number | null;
  signal: string | null;
}

export interface Streaming extends Traceable {
  /** Our end of its output, while anything can write to it. */
  readonly pipe: number | undefined;
  /** Resolves when the program has ended and what it wrote has been passed on. What it left behind may write more. */
  exited: Promise<Exit>;
  /** Resolves when nothing can write any more. */
  drained: Promise<unknown>;
  /** Set if it takes input. Ctrl+D ends that. */
  type?(text: string): void;
}

function typeInto(pipe: Bun.FileSink, text: string): void {
  const [input = "", ...afterEnd] = text.replace(/\r\n?/g, "\n").split("\x04");
  // A program may have closed its input, which is no fault of ours.
  Promise.try(async () => {
    await Promise.all([pipe.write(input), pipe.flush()]);
    if (afterEnd.length > 0) await pipe.end();
  }).catch(() => {});
}

type Sink = (chunk: Uint8Array) => void;

async function pump(stream: ReadableStream<Uint8Array>, sink: Sink): Promise<void> {
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) sink(next.value);
}

/**
 * Starts a program and passes its output on. With one sink, both of its streams go there in their true order, or on
 * Windows in that of their arrival. Whatever holds the output of a `traced` program counts as part of it.
 */
export function streamProcess(
  launch: Launch & { input?: string; traced?: boolean; takesInput?: boolean },
  ...sinks: [Sink] | [Sink, Sink]
): Streaming {
  const pipes = WINDOWS ? [] : sinks.map(openPipe);
  let pipe = pipes[0]?.read;
  const pumps = pipes.map(({ read }, index) =>
    pump(Bun.file(read).stream(), sinks[index]!).finally(() => {
      if (read === pipe) pipe = undefined;
      closeSync(read);
    }),
  );
  try {
    const input = launch.input ? Buffer.from(launch.input) : launch.takesInput ? "pipe" : "ignore";
    if (pipes[0]) guardWriter(pipes[0].write);
    const child = startProcess(launch, [input, pipes[0]?.write ?? "pipe", pipes.at(-1)?.write ?? "pipe"]);
    if (WINDOWS)
      pumps.push(pump(child.stdout as ReadableStream, sinks[0]), pump(child.stderr as ReadableStream, sinks.at(-1)!));
    const drained = Promise.allSettled(pumps);
    const exited = child.exited.then(async (): Promise<Exit> => {
      await within(DRAIN_MS, drained);
      if (isRunning(child)) await discountEnded(child.pid);
      return { exitCode: child.exitCode, signal: child.signalCode?.toString() ?? null };
    });
    return {
      pid: child.pid,
      exited,
      drained,
      type: input === "pipe" ? (text) => typeInto(child.stdin as Bun.FileSink, text) : undefined,
      get pipe() {
        return pipe;
      },
      get tracer() {
        return launch.traced ? pipe : undefined;
      },
    };
  } finally {
    for (const { write } of pipes) closeSync(write);
  }
}

/** The first and the last bytes of a stream. */
class Ends {
  readonly #half: number;
  readonly #first: Uint8Array[] = [];
  readonly #last: Uint8Array[] = [];
  #firstBytes = 0;
  #lastBytes = 0;
  dropped = 0;

  constructor(maxBytes: number) {
    this.#half = Math.ceil(maxBytes / 2);
  }

  readonly push = (chunk: Uint8Array): void => {
    const fitting = chunk.subarray(0, this.#half - this.#firstBytes);
    if (fitting.length > 0) this.#first.push(fitting);
    this.#firstBytes += fitting.length;
    this.#last.push(chunk.subarray(fitting.length));
    this.#lastBytes += chunk.length - fitting.length;
    while (this.#lastBytes > this.#half) {
      const oldest = this.#last.shift()!;
      const excess = Math.min(oldest.length, this.#lastBytes - this.#half);
      if (excess < oldest.length) this.#last.unshift(oldest.subarray(excess));
      this.#lastBytes -= excess;
      this.dropped += excess;
    }
  };

  bytes(): Buffer {
    const gap = Buffer.from(this.dropped > 0 ? `\n[${this.dropped} bytes left out]\n` : "");
    return Buffer.concat([...this.#first, gap, ...this.#last]);
  }
}

export interface RunOptions extends Launch {
  /** Standard input. Without it, the program sees the end of input at once. */
  input?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Of each stream. The middle of a longer one is left out. */
  maxBytes?: number;
  /** Puts standard error into `stdout` too, in order. */
  merge?: boolean;
}

export interface RunResult extends Exit {
  stdout: string;
  /** `stdout`, before it was decoded. */
  bytes: Buffer;
  stderr: string;
  truncated: boolean;
  timedOut: boolean;
}

/** Runs a program to its end, and ends what it leaves behind. It throws if it cannot start, or on an abort. */
export async function runProcess(options: RunOptions): Promise<RunResult> {
  const { timeoutMs = Infinity, signal, maxBytes = DEFAULT_MOST_BYTES } = options;
  signal?.throwIfAborted();
  const [out, err] = [new Ends(maxBytes), new Ends(maxBytes)];
  const child = options.merge ? streamProcess(options, out.push) : streamProcess(options, out.push, err.push);
  const waiting = within(timeoutMs, signal ? abortable(child.exited, signal) : child.exited);
  const timedOut = !(await waiting.finally(() => terminate(child)));
  const exit = await child.exited;
  const [bytes, truncated] = [out.bytes(), out.dropped + err.dropped > 0];
  return { ...exit, bytes, stdout: bytes.toString(), stderr: err.bytes().toString(), truncated, timedOut };
}
