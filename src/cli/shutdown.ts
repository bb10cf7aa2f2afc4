import { AgentError, messageOf } from "../protocol/failure.ts";
import { errorCode } from "../system/files.ts";
import { warn } from "../system/output.ts";
import { onEndingSignal } from "../system/signals.ts";

const EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGPIPE: 141, SIGTERM: 143, "a failed write": 1 } as const;
const GRACE_MS = 4500;

/** Turns a signal into an abort, and ends the process if a clean stop takes too long. */
export class Shutdown {
  /** Set once a shutdown has begun. */
  exitCode: number | undefined;
  readonly #controller = new AbortController();

  constructor() {
    onEndingSignal((name) => this.begin(name));
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** For when standard output cannot be written. A reader that has gone is no error to report. */
  outputFailed(error: unknown): void {
    const readerGone = errorCode(error) === "EPIPE";
    if (!readerGone && this.exitCode === undefined) void warn(`Cannot write the output: ${messageOf(error)}`);
    this.begin(readerGone ? "SIGPIPE" : "a failed write");
  }

  begin(cause: keyof typeof EXIT_CODES): void {
    if (this.exitCode !== undefined) return;
    this.exitCode = EXIT_CODES[cause];
    setTimeout(() => process.exit(this.exitCode), GRACE_MS);
    this.#controller.abort(new AgentError("interrupted", `Stopped by ${cause}.`));
  }
}
