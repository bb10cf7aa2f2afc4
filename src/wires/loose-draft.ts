import type { ModelRequest } from "../models/model.ts";
import { textOf, type AssistantMessage } from "../protocol/messages.ts";
import { looseName } from "../system/text.ts";
import { Draft, type Prose } from "./draft.ts";
import { endsInCode, findTextCalls, type TextCall } from "./text-calls.ts";

const THINK_OPEN = "<think>";
const THINK_CLOSE = "</think>";
const CALL_MARKS = ["<tool_call>", "<function="];
const JSON_CALL = /^(?:```\w*\s*)?(?:\[TOOL_CALLS\]|\[?\s*\{\s*"name")/;
const TAUGHT_CALLS = /^\s*<tool_call>[^]*<\/tool_call>(?=\n|$)/;
/** Enough to tell a call in JSON from other text that starts with a bracket or a fence. */
const JSON_LOOKAHEAD = 32;
/** A closing tag that stands between words is being talked about. */
const LONE_CLOSE = /(?<![ \t"'])<\/think>\s*|<\/think>[ \t]*\n\s*/;

/** How much of the end of `text` could be the start of one of `tags`. */
function partialTagLength(text: string, tags: readonly string[]): number {
  const end = text.slice(text.lastIndexOf("<"));
  return end !== "" && tags.some((tag) => tag.startsWith(end)) ? end.length : 0;
}

/** A reply from a model that may write its reasoning and its calls into its text. */
export class LooseDraft extends Draft {
  readonly #request: Pick<ModelRequest, "tools" | "messages">;
  readonly #prompted: boolean;
  #state: "start" | "thinking" | "text" | "markup" = "start";
  /** Text that is not shown yet, because what it is depends on what follows. */
  #held = "";
  /** The reasoning that was found between tags. */
  #thought: Prose | undefined;

  /** `prompted` if the model was told to write its calls as text. */
  constructor(request: Pick<ModelRequest, "tools" | "messages">, prompted = false) {
    super();
    this.#prompted = prompted;
    this.#request = request;
  }

  override get size(): number {
    return super.size + this.#held.length;
  }

  override write(part: Prose, delta: string | null | undefined): void {
    if (!delta || part.type === "thinking") return super.write(part, delta);
    if (this.#state === "text" && this.#held === "" && !delta.includes("<")) return super.write(part, delta);
    this.#held += delta;
    while (this.#advance(part));
  }

  override finish(model: string): AssistantMessage {
    const part = this.parts.findLast((one): one is Prose => one.type === "text");
    if (part) {
      if (this.#state === "thinking") this.#think(this.#held.length);
      const shown = part.text.length;
      const whole = part.text + this.#held;
      const answerStart = this.#splitLoneThinking(part, whole);
      const answer = this.#takeCalls(whole.slice(answerStart));
      super.write(part, answer.slice(Math.max(0, shown - answerStart)));
      part.text = answer;
    }
    return super.finish(model);
  }

  #take(length: number): string {
    const taken = this.#held.slice(0, length);
    this.#held = this.#held.slice(length);
    return taken;
  }

  #think(length: number): void {
    super.write(this.#thought!, this.#take(length));
  }

  /** True if the state has changed, so that what is held needs another look. */
  #advance(part: Prose): boolean {
    if (this.#state === "start") return this.#readStart(part);
    if (this.#state === "thinking") {
      const close = this.#held.indexOf(THINK_CLOSE);
      this.#think(close >= 0 ? close : this.#held.length - partialTagLength(this.#held, [THINK_CLOSE]));
      if (close < 0) return false;
      this.#take(THINK_CLOSE.length);
      this.#state = "start";
      return true;
    }
    if (this.#state === "markup") return false;
    const marks = this.#request.tools.length > 0 ? CALL_MARKS : [];
    const mark = Math.min(...marks.map((tag) => this.#held.indexOf(tag)).filter((index) => index >= 0));
    if (mark < Infinity) this.#state = "markup";
    super.write(part, this.#take(Math.min(mark, this.#held.length - partialTagLength(this.#held, marks))));
    return false;
  }

  #readStart(part: Prose): boolean {
    const start = this.#held.trimStart();
    if (this.#thought) this.#held = start;
    if (start.startsWith(THINK_OPEN)) {
      this.#thought = { type: "thinking", text: "" };
      this.parts.splice(this.parts.indexOf(part), 0, this.#thought);
      this.#held = start.slice(THINK_OPEN.length);
      this.#state = "thinking";
      return true;
    }
    const mayBeCall = this.#request.tools.length > 0 && /^[[{`]/.test(start);
    if (THINK_OPEN.startsWith(start) || (mayBeCall && start.length < JSON_LOOKAHEAD)) return false;
    this.#state = mayBeCall && JSON_CALL.test(start) ? "markup" : "text";
    return true;
  }

  /** Some templates put the opening tag in the prompt. Returns where the answer starts. */
  #splitLoneThinking(part: Prose, text: string): number {
    if (!text.includes(THINK_CLOSE) || this.parts.some(({ type }) => type === "thinking")) return 0;
    const close = LONE_CLOSE.exec(text);
    const before = text.slice(0, close?.index);
    if (!close || endsInCode(before) || /<think>|<tool_call>|<function=/.test(before)) return 0;
    this.parts.splice(this.parts.indexOf(part), 0, { type: "thinking", text: before });
    return close.index + close[0].length;
  }

  /** Opens the calls that `text` ends in, and returns the rest of it. */
  #takeCalls(text: string): string {
    const wanted = this.#request.tools.length > 0 && !this.parts.some(({ type }) => type === "tool_call");
    // A model that opens with the markup it was taught means a call, even of the wrong tool, or with chatter after it.
    const meant = this.#prompted ? TAUGHT_CALLS.exec(text)?.[0] : undefined;
    const found = wanted ? (findTextCalls(text) ?? findTextCalls(meant ?? "")) : undefined;
    if (!found?.calls.every((call) => (meant || this.#isOffered(call)) && !this.#isEcho(call))) return text;
    for (const { name, raw } of found.calls) this.openCall("", name, raw);
    return found.prose;
  }

  /** `find_tool`'s description lists the tools that are not declared. */
  #isOffered({ name }: TextCall): boolean {
    const { tools } = this.#request;
    const listed =
      tools
        .find((tool) => tool.name === "find_tool")
        ?.description.split(":")
        .at(-1) ?? "";
    const names = [...tools.map((tool) => tool.name), ...(listed.match(/[\w*-]+/g) ?? [])];
    const loose = looseName(name.replace(/^.*\./, ""));
    return names.some((one) => (one.endsWith("*") ? name.startsWith(one.slice(0, -1)) : looseName(one) === loose));
  }

  /** Markup that a file or a command showed the model is never its own call. */
  #isEcho({ source }: TextCall): boolean {
    return this.#request.messages.some((message) => message.role === "tool" && textOf(message).includes(source));
  }
}
