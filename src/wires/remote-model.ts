import type { Settings } from "../config/settings.ts";
import type { Model, ModelInfo, ModelRequest } from "../models/model.ts";
import { costOf, type Profile } from "../models/profile.ts";
import { callsOf, type AssistantMessage, type Message } from "../protocol/messages.ts";
import { anthropic } from "./anthropic.ts";
import { chat } from "./chat.ts";
import { Draft } from "./draft.ts";
import { Encoder } from "./encoder.ts";
import { portableId } from "./history.ts";
import { transfer } from "./transport.ts";
import type { Wire } from "./wire.ts";

function isUsed(id: string, messages: readonly Message[]): boolean {
  return messages.some((message) => message.role === "tool" && message.callId === id);
}

/** Some servers give no ids, and some count from zero in every reply. */
function makeIdsUnique(reply: AssistantMessage, history: readonly Message[]): void {
  const taken = new Set([""]);
  for (const call of callsOf(reply)) {
    if (taken.has(call.id) || isUsed(call.id, history)) call.id = portableId(crypto.randomUUID());
    taken.add(call.id);
  }
}

/** A model behind one of the wires. */
export class RemoteModel implements Model {
  readonly info: ModelInfo;
  readonly #settings: Settings;
  readonly #profile: Profile;
  readonly #wire: Wire;
  readonly #encoder: Encoder;

  constructor(settings: Settings, profile: Profile) {
    this.info = profile.info;
    this.#settings = settings;
    this.#profile = profile;
    this.#wire = profile.wire === "anthropic-messages" ? anthropic : chat;
    this.#encoder = new Encoder(this.#wire, profile);
  }

  async reply(request: ModelRequest): Promise<AssistantMessage> {
    const profile = this.#profile;
    const draft = new Draft();
    await transfer({
      settings: this.#settings,
      wire: this.#wire,
      profile,
      request,
      body: this.#encoder.body(request),
      draft,
    });
    const reply = draft.finish(this.info.id);
    makeIdsUnique(reply, request.messages);
    if (reply.usage && profile.options.price) reply.usage.cost = costOf(reply.usage, profile.options.price);
    return reply;
  }
}
