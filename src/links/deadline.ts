import { AgentError } from "../protocol/failure.ts";

/** A time limit on someone else's work, which does not count the time that the user takes. */
export class Deadline {
  readonly signal: AbortSignal;
  readonly #timer: Timer;
  #pauses = 0;

  /** `who` is named in the error. */
  constructor(seconds: number, who: string, outer?: AbortSignal) {
    const controller = new AbortController();
    this.signal = outer ? AbortSignal.any([outer, controller.signal]) : controller.signal;
    this.#timer = setTimeout(() => {
      if (this.#pauses > 0) this.restart();
      else controller.abort(new AgentError("timeout", `${who} did not answer within ${seconds} s.`));
    }, seconds * 1000);
  }

  restart(): void {
    this.#timer.refresh();
  }

  async pausedFor<Result>(work: Promise<Result>): Promise<Result> {
    this.#pauses++;
    try {
      return await work;
    } finally {
      this.#pauses--;
      this.restart();
    }
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }
}
