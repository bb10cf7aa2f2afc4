import type { Settings } from "../config/settings.ts";
import type { EntryBody } from "../protocol/entries.ts";
import type { EventBody } from "../protocol/events.ts";
import { AgentError } from "../protocol/failure.ts";
import type { AssistantMessage, Message, ThinkingPart, UserMessage } from "../protocol/messages.ts";
import { isExactNumber } from "../system/json.ts";
import { logger } from "../system/log.ts";
import { isMaskable, knownSecrets } from "./environment.ts";
import {
  MAX_LEAD_IN_LENGTH,
  scanSecrets,
  MIN_MATCH_LENGTH,
  unfinishedKey,
  unfinishedSecret,
  type Secret,
} from "./secrets.ts";

export interface RedactingStream {
  /** What is safe to pass on. Text that could be the start of a secret is held back. */
  push(chunk: string): string;
  end(): string;
}

const MASK = /\[REDACTED:[a-z-]+:[\da-f]{4}\]/g;
const MAX_HELD = 16_384;
const LONG_WORD = 256;
const MIN_REMEMBERED_LENGTH = 1024;
/** Ids, signatures, base64 and paths can look like secrets, and stop working if they are changed. */
const OPAQUE_FIELDS = new Set(["id", "callId", "call", "replay", "media", "data", "seen", "cwd", "model"]);
/** Paths and a selector, and the system prompt, which is redacted as it is built. */
const OPAQUE_STATE = new Set(["cwd", "changed", "model", "system", "told"]);

type Part = (AssistantMessage | UserMessage)["content"][number];

/** Reasoning that no server checks is kept with at most the name of its field. */
const isSigned = ({ replay = {} }: ThinkingPart): boolean =>
  Object.entries(replay).some(([key, value]) => key !== "field" && value);

/** The readable parts of what is kept with thinking, without its ids and signatures. */
function proseIn(value: unknown, field = ""): string[] {
  if (typeof value === "string") return field === "text" || field === "summary" ? [value] : [];
  return Object.entries(value ?? {}).flatMap(([key, inner]) => proseIn(inner, key));
}

/** The tag tells the secrets of one file apart, and is too short to give one away. */
function maskOf(text: string, { kind, start, end }: Secret): string {
  const tag = Bun.hash.crc32(text.slice(start, end)) & 0xffff;
  return `[REDACTED:${kind}:${tag.toString(16).padStart(4, "0")}]`;
}

/** `text` from `from` to `to`, with masks in place of `secrets`. */
function masked(text: string, secrets: readonly Secret[], from: number, to: number): string {
  let result = "";
  for (const secret of secrets) {
    if (secret.end <= from || secret.start >= to) continue;
    result += text.slice(from, Math.max(from, secret.start)) + maskOf(text, secret);
    from = secret.end;
  }
  return result + text.slice(from, to);
}

/** Masks all that looks like a secret, whoever wrote it. */
export function maskSecrets(text: string, known: readonly string[]): string {
  return masked(text, scanSecrets(text, known), 0, text.length);
}

export function firstMask(text: string): string | undefined {
  return text.match(MASK)?.[0];
}

const isVisibleAscii = (code: number): boolean => code > 32 && code < 127;

class Stream implements RedactingStream {
  readonly #known: readonly string[];
  readonly #mask: typeof masked;
  /** What was passed on last, then what is held back. */
  #text = "";
  #passed = 0;
  /** Much is held back, as one word that may be a secret. */
  #inLongWord = false;

  constructor(known: readonly string[], mask: typeof masked) {
    this.#known = known;
    this.#mask = mask;
  }

  /** Where the end of the text begins to look like the start of a secret. */
  #undecided(text: string, floor: number): number {
    let word = text.length;
    while (word > floor && isVisibleAscii(text.charCodeAt(word - 1))) word--;
    let cut = word < text.length ? unfinishedSecret(text, word) : text.length;
    for (const value of this.#known) {
      const first = value[0]!;
      for (let at = text.indexOf(first, Math.max(floor, text.length - value.length + 1)); at >= 0 && at < cut;) {
        // Ordinary words end in any letter: a few are worth holding only at the start of a word.
        const likely = text.length - at > 2 || !/[a-z]/i.test(text.charAt(at - 1));
        if (likely && value.startsWith(text.slice(at))) cut = at;
        else at = text.indexOf(first, at + 1);
      }
    }
    const key = unfinishedKey(text);
    return text.length - key < MAX_HELD ? Math.min(cut, key) : cut;
  }

  push(chunk: string): string {
    const text = this.#text + chunk;
    const from = this.#passed;
    // To look at all of such a word for each chunk would be slow.
    if (this.#inLongWord && text.length - from < 2 * MAX_HELD && !/[^!-~]/.test(chunk)) {
      this.#text = text;
      return "";
    }
    const undecided = this.#undecided(text, Math.max(from, text.length - MAX_HELD));
    const secrets = undecided > from && text.length - from >= MIN_MATCH_LENGTH ? scanSecrets(text, this.#known) : [];
    const straddling = secrets.find(({ start, end }) => start < undecided && end > undecided);
    const cut = Math.max(from, straddling && straddling.start >= from ? straddling.start : undecided);
    const kept = Math.max(0, Math.min(cut, undecided) - MAX_LEAD_IN_LENGTH);
    this.#text = text.slice(kept);
    this.#passed = cut - kept;
    this.#inLongWord = text.length - cut > LONG_WORD;
    return this.#mask(text, secrets, from, cut);
  }

  end(): string {
    const text = this.#text;
    const from = this.#passed;
    this.#text = "";
    this.#passed = 0;
    this.#inLongWord = false;
    return from === text.length ? "" : this.#mask(text, scanSecrets(text, this.#known), from, text.length);
  }
}

/** Replaces secrets with masks such as `[REDACTED:github-token:3f9a]`. */
export class Redactor {
  readonly #known: string[];
  /** A tool's output comes by three times in a row: to be capped, stored and shown. One scan is enough. */
  #lastClean = "";
  /** By their hashes: whether a value that looks like a secret was first masked, or first written by the model. */
  readonly #origins = new Map<number | bigint, "hidden" | "model">();
  readonly #cleanMessages = new WeakSet<Message>();

  constructor(settings: Settings) {
    this.#known = knownSecrets(settings);
    logger?.hide(this.#known);
  }

  /** Masks one more value from now on, such as an access token. */
  add(secret: string): void {
    if (isMaskable(secret)) this.addAll([secret]);
  }

  /** For values that the caller has found worth masking. */
  addAll(secrets: readonly string[]): void {
    for (const secret of secrets) if (!this.#known.includes(secret)) this.#known.push(secret);
    if (secrets.length === 0) return;
    this.#lastClean = "";
    logger?.hide(secrets);
  }

  /** What the model made up is not kept from it, wherever it turns up later. A value that we know always is. */
  #mask(origin: "hidden" | "model", text: string, secrets: readonly Secret[], from: number, to: number): string {
    const kept = secrets.filter(({ start, end }) => {
      if (end <= from || start >= to) return false;
      const value = text.slice(start, end);
      const first = this.#origins.getOrInsert(Bun.hash(value), origin);
      return first === "hidden" || this.#known.some((known) => value.includes(known));
    });
    return masked(text, kept, from, to);
  }

  /** Notes what a model has written that has seen only redacted text. It comes before that is stored or shown. */
  fromModel(value: unknown): void {
    if (typeof value === "string") this.#mask("model", value, this.scan(value), 0, value.length);
    else if (typeof value === "object" && value !== null)
      for (const [key, inner] of Object.entries(value)) if (key !== "replay") this.fromModel(inner);
  }

  /** Kinds and positions, the values of the environment's credentials included. */
  scan(text: string): Secret[] {
    return scanSecrets(text, this.#known);
  }

  text(text: string): string {
    if (text === this.#lastClean) return text;
    const secrets = this.scan(text);
    if (secrets.length === 0 && text.length >= MIN_REMEMBERED_LENGTH) this.#lastClean = text;
    return secrets.length === 0 ? text : this.#mask("hidden", text, secrets, 0, text.length);
  }

  /** Redacts every string in a JSON value, except under the top-level keys `skip`. Without secrets it is not copied. */
  json<Value>(value: Value, skip?: ReadonlySet<string>): Value {
    if (typeof value === "string") return this.text(value) as Value;
    if (typeof value !== "object" || value === null || isExactNumber(value)) return value;
    let copy: Value | undefined;
    for (const key in value) {
      if (skip?.has(key)) continue;
      const redacted = this.json(value[key]);
      if (Object.is(redacted, value[key])) continue;
      copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Value;
      copy[key] = redacted;
    }
    return copy ?? value;
  }

  /** A signature no longer fits thinking that was masked, and what is kept with it may quote the secret. */
  #parts(content: readonly Part[]): Part[] {
    const parts = content.map((part) => this.json(part, OPAQUE_FIELDS));
    const quotes = ({ replay }: ThinkingPart): boolean => proseIn(replay).some((text) => this.text(text) !== text);
    if (!parts.some((part, index) => part.type === "thinking" && (part !== content[index] || quotes(part))))
      return parts;
    // One reply's thinking is taken whole or not at all.
    return parts.map((part) =>
      part.type === "thinking" && isSigned(part) ? { type: "thinking", text: part.text } : part,
    );
  }

  message<Kind extends Message>(message: Kind): Kind {
    if (this.#cleanMessages.has(message)) return message;
    const { content, ...fields }: Message & { content?: Part[] } = message;
    const parts = content && { content: this.#parts(content) };
    const clean = { ...this.json(fields, OPAQUE_FIELDS), ...parts } as Kind;
    this.#cleanMessages.add(clean);
    return clean;
  }

  entry(body: EntryBody): EntryBody {
    if (body.kind === "message") return { ...body, message: this.message(body.message) };
    if (body.kind === "state" && OPAQUE_STATE.has(body.key)) return body;
    if (body.kind !== "compaction") return this.json(body, OPAQUE_FIELDS);
    // A compaction writes only user messages. The others are redacted already, and may be signed.
    const messages = body.messages.map((message) => (message.role === "user" ? this.message(message) : message));
    return { ...body, messages, state: this.json(body.state, OPAQUE_STATE) };
  }

  /** A secret can span several deltas, so whoever makes those passes them through a `stream`. */
  event(event: EventBody): EventBody {
    return "delta" in event ? event : this.json(event, OPAQUE_FIELDS);
  }

  /** With `fromModel`, for text such as that method takes. */
  stream(fromModel = false): RedactingStream {
    return new Stream(this.#known, (...piece) => this.#mask(fromModel ? "model" : "hidden", ...piece));
  }

  /**
   * For text that is to be written to a file, or matched in it: puts back the secrets that `file`, its present
   * content, holds. It throws if a mask stands for none of them, so a secret never moves to another file.
   */
  unmask(text: string, file: string): string {
    if (!firstMask(text)) return text;
    const values = Map.groupBy(this.scan(file), (secret) => maskOf(file, secret));
    return text.replace(MASK, (mask) => {
      const candidates = new Set(values.get(mask)?.map(({ start, end }) => file.slice(start, end)));
      if (candidates.size === 1) return [...candidates][0]!;
      if (candidates.size === 0 && file.includes(mask)) return mask;
      const advice = "Leave the secret's line as it is, or refer to the secret by a variable.";
      throw new AgentError("usage", `${mask} hides a secret that cannot be put back in this file. ${advice}`);
    });
  }
}
