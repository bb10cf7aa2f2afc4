import type { Denial, TurnResult } from "../protocol/events.ts";
import { AgentError, STATUS_BY_CODE, toFailure, type Failure } from "../protocol/failure.ts";
import { addUsage, noUsage, type Usage } from "../protocol/messages.ts";
import { displayPath } from "../system/paths.ts";
import { plural } from "../system/text.ts";

export interface Limits {
  steps: number;
  /** US dollars. */
  cost?: number;
  /** Seconds. */
  time?: number;
}

/** The work on one prompt: what it has used and done so far, and the means to stop it. */
export class Turn {
  readonly limits: Limits;
  readonly usage = noUsage();
  /** Absolute paths of the files that changed. */
  readonly files = new Set<string>();
  readonly denied: Denial[] = [];
  /** Fields that features add to the result. */
  readonly report: Partial<TurnResult> = {};
  steps = 0;
  /** The last answer. */
  text = "";
  readonly #stop = new AbortController();
  readonly #timer: Timer | undefined;
  /** The turn that this agent's parent is in now, which pays for this one. */
  readonly #payer: () => Turn | undefined;

  constructor(limits: Limits, payer: () => Turn | undefined = () => undefined) {
    this.limits = limits;
    this.#payer = payer;
    const timeUp = (): void =>
      this.abort(new AgentError("max_time", `The time limit of ${limits.time} s was reached.`));
    if (limits.time) this.#timer = setTimeout(timeUp, limits.time * 1000);
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  abort(reason = new AgentError("interrupted", "The turn was interrupted.")): void {
    this.#stop.abort(reason);
  }

  spend(usage: Usage): void {
    addUsage(this.usage, usage);
    this.#payer()?.spend(usage);
  }

  #checkCost(): void {
    const { cost } = this.limits;
    if (cost !== undefined && (this.usage.cost ?? 0) >= cost) {
      throw new AgentError("max_cost", `The cost limit of $${cost} was reached.`);
    }
    const payer = this.#payer();
    if (payer) payer.#checkCost();
  }

  /** Counts a model call, or throws the limit that forbids it. */
  beginStep(): void {
    this.signal.throwIfAborted();
    this.#checkCost();
    if (this.steps >= this.limits.steps) {
      throw new AgentError("max_steps", `The limit of ${plural(this.limits.steps, "step")} was reached.`);
    }
    this.steps++;
  }

  #failure(error: unknown): Failure | null {
    if (error !== undefined) return toFailure(this.signal.aborted ? this.signal.reason : error);
    if (this.denied.length === 0) return null;
    const message = `${plural(this.denied.length, "call")} needed an approval that nobody could give.`;
    return { code: "approval_needed", message, retryable: false };
  }

  /** `error` is what ended the turn, if it did not end by itself. */
  finish(cwd: string, error?: unknown): TurnResult {
    clearTimeout(this.#timer);
    const failure = this.#failure(error);
    return {
      status: failure ? STATUS_BY_CODE[failure.code] : "done",
      text: this.text,
      usage: { ...this.usage },
      files: [...this.files].map((path) => displayPath(cwd, path)).sort(),
      denied: this.denied,
      error: failure,
      ...this.report,
    };
  }
}
