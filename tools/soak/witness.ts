/** Keeps what a user was shown, to hold it against what was stored. */
import type { Entry } from "../../src/protocol/entries.ts";
import type { Event } from "../../src/protocol/events.ts";
import { textOf } from "../../src/protocol/messages.ts";

const stepOf = (text: string): string | undefined => /^This is step (\d+) /.exec(text)?.[1];

export class Witness {
  readonly #replies: string[] = [];
  readonly #prompts: string[] = [];
  readonly #outputs = new Map<string, string>();
  #arriving = "";

  see(event: Event): void {
    if (event.type === "text") this.#arriving += event.delta;
    else if (event.type === "retry") this.#arriving = "";
    else if (event.type === "tool_end") this.#outputs.set(event.id, event.output);
    else if (event.type === "user" && event.source === "prompt") this.#prompts.push(event.text);
    else if (event.type === "usage" || event.type === "result" || event.type === "session") {
      if (stepOf(this.#arriving)) this.#replies.push(this.#arriving);
      this.#arriving = "";
    }
  }

  get count(): number {
    return this.#replies.length + this.#prompts.length + this.#outputs.size;
  }

  missingFrom(branch: Entry[]): string[] {
    const messages = branch.flatMap((entry) => (entry.kind === "message" ? [entry.message] : []));
    const stored = new Map<string | undefined, string>();
    for (const message of messages) {
      const text = textOf(message);
      if (message.role === "tool") stored.set(message.callId, message.output);
      else stored.set(message.role === "user" ? /Turn \d+\./.exec(text)?.[0] : stepOf(text), text);
    }
    return [
      ...this.#replies.filter((text) => !stored.get(stepOf(text))?.startsWith(text)),
      ...this.#prompts.filter((text) => !stored.has(text)),
      ...[...this.#outputs].filter(([id, output]) => stored.get(id) !== output).map((pair) => pair.join(": ")),
    ];
  }
}
