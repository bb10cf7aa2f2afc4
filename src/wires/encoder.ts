import type { ModelRequest } from "../models/model.ts";
import type { Profile } from "../models/profile.ts";
import { isObject } from "../protocol/json.ts";
import type { Message } from "../protocol/messages.ts";
import { isReplayed, toExchange } from "./history.ts";
import { withCallsInText, withToolsInPrompt } from "./prompt-tools.ts";
import { toJson, type Wire } from "./wire.ts";

interface Encoded {
  messages: readonly Message[];
  json: string;
}

/** Tables are merged, so that an extra can add to `options` or `generationConfig`. Our own values stand. */
function withExtras(fields: object, extras: Record<string, unknown> = {}): object {
  const merged: Record<string, unknown> = { ...fields };
  for (const [key, extra] of Object.entries(extras)) {
    const own = merged[key];
    merged[key] = isObject(own) && isObject(extra) ? withExtras(own, extra) : (own ?? extra);
  }
  return merged;
}

/** Writes request bodies. Each exchange is encoded once, so a step costs little more than a copy of the history. */
export class Encoder {
  readonly #profile: Profile;
  /** By the first message of the exchange. */
  #encoded = new WeakMap<Message, Encoded>();
  readonly #unsigned = new WeakSet<Message>();

  constructor(profile: Profile) {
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

  body(wire: Wire, asked: ModelRequest): string {
    const request = this.#profile.options.tools === "prompt" ? withToolsInPrompt(asked) : asked;
    const { messages, system } = request;
    const opening = system ? wire.opening?.(system, this.#profile) : undefined;
    const items = opening ? [toJson(opening)] : [];
    let start = 0;
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index]!;
      if (message.role !== "assistant" || !isReplayed(message)) continue;
      items.push(index === 0 ? this.#encode(wire, [], false) : this.#cached(wire, messages, start, index));
      start = index;
    }
    items.push(this.#encode(wire, messages.slice(start), true));

    const fields = toJson(withExtras(wire.fields(request, this.#profile), this.#profile.options.body));
    items[0] = `${fields.slice(0, -1)},"${wire.listField}":[${items[0]}`;
    items[items.length - 1] += "]}";
    return items.join(",");
  }

  #isSigned(message: Message | undefined): boolean {
    if (message?.role !== "assistant" || message.model !== this.#profile.info.id) return false;
    return !this.#unsigned.has(message) && message.content.some((part) => part.replay);
  }

  #cached(wire: Wire, all: readonly Message[], start: number, end: number): string {
    const known = this.#encoded.get(all[start]!);
    if (known?.messages.length === end - start && known.messages.every((old, at) => old === all[start + at])) {
      return known.json;
    }
    const messages = all.slice(start, end);
    const json = this.#encode(wire, messages, false);
    this.#encoded.set(all[start]!, { messages, json });
    return json;
  }

  #encode(wire: Wire, messages: readonly Message[], newest: boolean): string {
    const exchange = toExchange(messages, wire, this.#profile, this.#isSigned(messages[0]));
    return toJson(
      wire.items(
        this.#profile.options.tools === "prompt" ? withCallsInText(exchange) : exchange,
        this.#profile,
        newest,
      ),
    ).slice(1, -1);
  }
}
