import { AgentError } from "../protocol/failure.ts";
import { isObject } from "../protocol/json.ts";
import { parseJson } from "../system/conform.ts";
import { Draft } from "./draft.ts";
import { LineParser, SseParser } from "./sse.ts";
import type { Wire } from "./wire.ts";

/** Feeds the bytes of one reply, however they are sliced, to a wire's reader. */
export class ReplyStream {
  readonly draft: Draft;
  readonly #parser: SseParser | LineParser;
  readonly #read: (event: never) => void;
  #unreadable = false;

  constructor(wire: Wire, draft = new Draft(), framing = wire.framing) {
    this.draft = draft;
    this.#parser = framing === "sse" ? new SseParser() : new LineParser();
    this.#read = wire.reader(draft);
  }

  push(bytes: Uint8Array): void {
    for (const event of this.#parser.push(bytes)) this.#take(typeof event === "string" ? event : event.data);
  }

  /** Throws unless the reply is whole. */
  end(): void {
    for (const event of this.#parser.end()) this.#take(typeof event === "string" ? event : event.data);
    const fault = this.#unreadable
      ? "Part of the reply was not JSON."
      : "The connection closed before the reply ended.";
    if (this.#unreadable || (!this.draft.closed && !this.draft.stop))
      throw new AgentError("network", fault, { retryable: true });
  }

  #take(data: string): void {
    if (this.draft.closed) return;
    const event = parseJson(data);
    if (isObject(event)) this.#read(event as never);
    else if (data.trim() === "[DONE]") this.draft.closed = true;
    else if (data.trimStart().startsWith("{")) this.#unreadable = true;
  }
}
