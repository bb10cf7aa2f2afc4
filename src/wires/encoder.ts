import type { ModelRequest } from "../models/model.ts";
import type { Profile } from "../models/profile.ts";
import type { Message } from "../protocol/messages.ts";
import { isReplayed, toExchange } from "./history.ts";
import { toJson, type Wire } from "./wire.ts";

interface Encoded {
  messages: readonly Message[];
  json: string;
}

/** Writes request bodies. Each exchange is encoded once, so a step costs little more than a copy of the history. */
export class Encoder {
  readonly #wire: Wire;
  readonly #profile: Profile;
  /** By the first message of the exchange. */
  #encoded = new WeakMap<Message, Encoded>();
  readonly #unsigned = new WeakSet<Message>();

  constructor(wire: Wire, profile: Profile) {
    this.#wire = wire;
    this.#profile = profile;
  }

  /** For when the profile has changed. */
  forget(): void {
    this.#encoded = new WeakMap();
  }

  /** Stops sending the reasoning of these messages. False if none of it was being sent. */
  dropReasoning(messages: readonly Message[]): boolean {
    const signed = messages.filter((message) => this.#isSigned(message));
    for (const message of signed) this.#unsigned.add(message);
    return signed.length > 0;
  }

  body(request: ModelRequest): string {
    const { messages, system } = request;
    const opening = system ? this.#wire.opening?.(system, this.#profile) : undefined;
    const items = opening ? [toJson(opening)] : [];
    let start = 0;
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index]!;
      if (message.role !== "assistant" || !isReplayed(message)) continue;
      items.push(index === 0 ? this.#encode([], false) : this.#cached(messages, start, index));
      start = index;
    }
    items.push(this.#encode(messages.slice(start), true));

    const fields = toJson({ ...this.#wire.fields(request, this.#profile), ...this.#profile.options.body });
    items[0] = `${fields.slice(0, -1)},"${this.#wire.listField}":[${items[0]}`;
    items[items.length - 1] += "]}";
    return items.join(",");
  }

  #isSigned(message: Message | undefined): boolean {
    if (message?.role !== "assistant" || message.model !== this.#profile.info.id) return false;
    return !this.#unsigned.has(message) && message.content.some((part) => part.replay);
  }

  #cached(all: readonly Message[], start: number, end: number): string {
    const known = this.#encoded.get(all[start]!);
    if (known?.messages.length === end - start && known.messages.every((old, at) => old === all[start + at])) {
      return known.json;
    }
    const messages = all.slice(start, end);
    const json = this.#encode(messages, false);
    this.#encoded.set(all[start]!, { messages, json });
    return json;
  }

  #encode(messages: readonly Message[], newest: boolean): string {
    const exchange = toExchange(messages, this.#wire, this.#profile, this.#isSigned(messages[0]));
    return toJson(this.#wire.items(exchange, this.#profile, newest)).slice(1, -1);
  }
}
