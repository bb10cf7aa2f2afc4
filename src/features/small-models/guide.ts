/** Leads a very small model through one turn, and takes the steps that need no model for it. */
import { estimateTokens, replyRoom, textTokens } from "../../context/budget.ts";
import type { Model, ModelRequest } from "../../models/model.ts";
import { AgentError } from "../../protocol/failure.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { callsOf, noUsage, textOf, userMessage, type AssistantMessage, type Message } from "../../protocol/messages.ts";
import type { FeatureContext } from "../../session/feature.ts";
import type { Turn } from "../../strand/turn.ts";
import { tail } from "../../system/text.ts";
import { outlinerFor } from "../code-index/feature.ts";
import { codeNames, MAX_FILES, namedFiles, namesNewFile, smallText } from "./named-files.ts";
import { DID_NOT_START, namedTest, type NamedTest } from "./named-test.ts";
import { ANSWER, endsSentBack, replySchema, stepsOf } from "./reply-schema.ts";
import { editBetween, isPastTheChange, rewritePrompts, rewritten, type ShownFile } from "./rewrite.ts";
import { asksForChange, claimsChange, judgesBy } from "./wording.ts";

/** Samples in one step, until one differs from the files and from those that failed. */
const MAX_SAMPLES = 3;
const MAX_TEST_RUNS = 4;
const TEST_SECONDS = 60;
const FAILURE_LENGTH = 500;
const EXTRA_REPLY_TOKENS = 400;
const ASSERTS = /\bassert|\bexpect\(/;

/** A change that the model was asked for, and may be asked for again. */
interface Rewrite {
  /** As they were before it. */
  files: ShownFile[];
  /** The next one comes first. */
  prompts: string[];
  /** The files as each sample left them. */
  tried: string[];
  /** What the last sample made of them. */
  written?: Map<string, string>;
  /** It is run after each sample. */
  test?: NamedTest;
}

export class Guide {
  readonly #session: FeatureContext;
  readonly #turn: Turn;
  #stage: "new" | "searching" | "begun" = "new";
  #rewrite: Rewrite | undefined;
  /** How many times the check had run when the last sample was taken. */
  #checks = 0;
  #retrying = false;
  #testRuns = 0;
  /** What the last step was, if the named test decides the next. */
  #testing: "changed" | "ran" | undefined;
  #corrected = false;

  constructor(session: FeatureContext, turn: Turn) {
    this.#session = session;
    this.#turn = turn;
  }

  get #request(): string {
    const { messages } = this.#session.strand;
    const since = messages.slice(
      Math.max(
        0,
        messages.findLastIndex((one) => one.role === "user" && one.source === "prompt"),
      ),
    );
    return since.flatMap((one) => (one.role === "user" && one.source !== "system" ? textOf(one) : [])).join("\n");
  }

  #has(tool: string): boolean {
    return this.#session.prompt().tools.some(({ name }) => name === tool);
  }

  /** The small files that the model has read, which it changes by writing their functions anew. */
  get rewritable(): string[] {
    const read = stepsOf(this.#session.strand.messages).flatMap(({ ok, call }) =>
      ok && call.name === "read" && typeof call.arguments.path === "string" ? call.arguments.path : [],
    );
    const latest = [...new Set(read.reverse())].slice(0, MAX_FILES).reverse();
    return latest.filter((path) => smallText(this.#session, path)?.trim());
  }

  async reply(model: Model, request: ModelRequest): Promise<AssistantMessage> {
    const planned = await this.#plannedStep(model, request);
    if (planned) return planned;
    const { rewritable } = this;
    const plain = await request.jsonCalls!();
    const schema = replySchema(request, rewritable, this.#withheld(request));
    const reply = await model.reply({ ...request, jsonCalls: async () => ({ ...plain, schema }) });
    const [call] = callsOf(reply);
    const path = rewritable.find((one) => one === call?.arguments.path);
    if (!path || call!.name !== "edit" || "new_string" in call!.arguments) return reply;
    this.#rewrite = await this.#prepare(path);
    const edits = await this.#sample(model, request, this.#rewrite);
    return {
      ...(edits ?? (await this.#say(model, request, "Unfinished: I found no change to make."))),
      usage: reply.usage,
    };
  }

  #withheld({ messages }: ModelRequest): string[] {
    if (this.#corrected && endsSentBack(messages)) return [ANSWER.name];
    // It would put a new file's code into the test that it has before it.
    const { rewritable } = this;
    const isUnnamedTest = (path: string): boolean =>
      ASSERTS.test(smallText(this.#session, path)!) && !this.#request.includes(path);
    const onlyTests = rewritable.length > 0 && rewritable.every(isUnnamedTest);
    return onlyTests && namesNewFile(this.#session, this.#request) ? ["edit"] : [];
  }

  /** Reads the files that the request or the check names, or else the few that hold the names in the request. */
  async #opening(model: Model, last: Message | undefined): Promise<AssistantMessage | undefined> {
    const searched = this.#stage === "searching";
    this.#stage = "begun";
    if (!this.#has("read")) return undefined;
    const found = last?.role === "tool" && last.ok ? last.output.split("\n") : [];
    const check = this.#session.settings.config.verify.command ?? "";
    const wanted = searched ? (found.length > MAX_FILES ? "" : found.join(" ")) : `${this.#request} ${check}`;
    const reads = (await namedFiles(this.#session, wanted)).map((path) => ({ path }));
    if (reads.length > 0) return callsTo(model, "read", reads);
    const pattern = !searched && this.#has("grep") && codeNames(this.#request);
    if (!pattern) return undefined;
    this.#stage = "searching";
    return callsTo(model, "grep", [{ pattern, output_mode: "files", limit: MAX_FILES + 1 }]);
  }

  async #plannedStep(model: Model, request: ModelRequest): Promise<AssistantMessage | undefined> {
    const last = request.messages.at(-1);
    if (this.#stage !== "begun") return this.#opening(model, last);
    if (this.#testing) return this.#testStep(model, request, this.#rewrite!);
    const retried = this.#retrying && last?.role === "tool" && last.ok;
    this.#retrying = false;
    if (retried) {
      const changed = changedIn(this.#rewrite!);
      return this.#say(
        model,
        request,
        `My last change failed the check, so I took it back and changed ${changed} anew.`,
      );
    }

    // Further edits would pile on a wrong one, so the next sample starts from the files as they were.
    const check = this.#turn.report.verification;
    if (!this.#rewrite || !check || check.passed || check.runs === this.#checks) return undefined;
    const edits = await this.#sample(model, request, this.#rewrite);
    this.#retrying = edits !== undefined;
    return edits;
  }

  /** Runs the named test after a sample, and takes another if it fails. Undefined where the model must go on itself. */
  async #testStep(model: Model, request: ModelRequest, rewrite: Rewrite): Promise<AssistantMessage | undefined> {
    const [step, last, { path, command }] = [this.#testing, request.messages.at(-1), rewrite.test!];
    this.#testing = undefined;
    if (last?.role !== "tool") return undefined;
    if (step === "changed") {
      if (!last.ok) return undefined;
      this.#testing = "ran";
      return callsTo(model, "bash", [{ command, timeout: TEST_SECONDS }]);
    }
    if (last.ok) return this.#say(model, request, `I changed ${changedIn(rewrite)}, and ${path} passes.`);
    if (last.details?.kind !== "command" || DID_NOT_START.test(last.output)) return undefined;
    const edits = ++this.#testRuns < MAX_TEST_RUNS ? await this.#sample(model, request, rewrite) : undefined;
    return edits ?? this.#say(model, request, `Unfinished: I changed ${changedIn(rewrite)}, but ${path} still fails.`);
  }

  async #prepare(chosen: string): Promise<Rewrite> {
    const session = this.#session;
    const files: ShownFile[] = [];
    for (const path of new Set([chosen, ...this.rewritable])) {
      const text = smallText(session, path)!;
      files.push({ path, text, outline: await outlinerFor(path), readOnly: ASSERTS.test(text) });
    }
    // Such a model often picks the check for the file to change, when the cause lies in what that calls.
    const request = this.#request;
    const isCheck =
      session.settings.config.verify.command?.includes(chosen) ||
      !request.includes(chosen) ||
      judgesBy(request, chosen);
    if (!isCheck || files.every(({ readOnly }) => readOnly)) files[0]!.readOnly = false;
    files.sort((a, b) => Number(a.readOnly) - Number(b.readOnly));
    const last = stepsOf(session.strand.messages).findLast(({ name }) => name !== "read");
    const failure = last?.name === "bash" && !last.ok ? tail(last.output, FAILURE_LENGTH) : undefined;
    return {
      files,
      prompts: rewritePrompts(files, request, failure),
      tried: [fingerprint(files.map(({ text }) => text))],
      test: this.#has("bash") ? await namedTest(session, files, request) : undefined,
    };
  }

  /** Undefined if no sample brought anything new. */
  async #sample(model: Model, request: ModelRequest, rewrite: Rewrite): Promise<AssistantMessage | undefined> {
    this.#checks = this.#turn.report.verification?.runs ?? 0;
    const { files, tried } = rewrite;
    for (let sample = 0; sample < MAX_SAMPLES; sample++) {
      const texts = rewritten(files, await this.#ask(model, request, rewrite));
      const attempt = fingerprint([...texts.values()]);
      if (tried.includes(attempt)) continue;
      tried.push(attempt);
      const edits = [...texts].flatMap(([path, text]) => {
        const expected = rewrite.written?.get(path) ?? files.find((file) => file.path === path)!.text;
        return expected === text ? [] : [editBetween(path, expected, text)];
      });
      rewrite.written = texts;
      if (edits.length === 0) continue;
      this.#testing = rewrite.test && "changed";
      return callsTo(model, "edit", edits);
    }
    return undefined;
  }

  async #ask(model: Model, request: ModelRequest, { prompts, files, tried }: Rewrite): Promise<string> {
    const prompt = prompts.shift()!;
    prompts.push(prompt);
    // An explanation may quote the old code before it comes to the new.
    const isNew = (reply: string): boolean => !tried.includes(fingerprint([...rewritten(files, reply).values()]));
    const question = { system: "", tools: [], messages: [userMessage(prompt, "prompt")] };
    const estimatedInput = estimateTokens(question);
    const enough = new AbortController();
    let text = "";
    let usage;
    try {
      ({ usage } = await model.reply({
        ...request,
        ...question,
        estimatedInput,
        maxOutput: Math.min(replyRoom(model.info, estimatedInput), estimatedInput + EXTRA_REPLY_TOKENS),
        signal: AbortSignal.any([request.signal, enough.signal]),
        onDeltas(deltas) {
          for (const { type, delta } of deltas) if (type === "text") text += delta;
          if (!enough.signal.aborted && isPastTheChange(files, text) && isNew(text)) enough.abort();
          // It is work in progress, and no part of the answer.
          return request.onDeltas(deltas.map(({ delta }) => ({ type: "thinking", delta })));
        },
      }));
    } catch (error) {
      if (!enough.signal.aborted || request.signal.aborted) throw error;
    }
    usage ??= { ...noUsage(), input: estimatedInput, output: textTokens(text) };
    this.#turn.spend(usage);
    await this.#session.emit({ type: "usage", ...usage, context: request.estimatedInput, window: model.info.window });
    return text;
  }

  async #say(model: Model, request: ModelRequest, text: string): Promise<AssistantMessage> {
    await request.onDeltas([{ type: "text", delta: text }]);
    return { role: "assistant", content: [{ type: "text", text }], model: model.info.id, stop: "end" };
  }

  /**
   * Such a model reports changes that it never made, in more ways than can be listed, so the request counts too.
   * `mayHaveChanged` is false if all its calls only read.
   */
  objection(mayHaveChanged: boolean): string | undefined {
    if (mayHaveChanged || !this.#has("edit")) return undefined;
    const { text, denied } = this.#turn;
    const owed = this.#session.mode !== "plan" && denied.length === 0 && asksForChange(this.#request);
    if (!owed && !claimsChange(text)) return undefined;
    if (this.#corrected) throw new AgentError("unfinished", "The model changed no file, whatever its answer says.");
    this.#corrected = true;
    return "No file has changed. Make the change with a tool.";
  }
}

const changedIn = ({ files, written }: Rewrite): string =>
  files.flatMap(({ path, text }) => (written!.get(path) === text ? [] : path)).join(" and ");

/** Samples that differ only in spacing or comments are the same attempt. */
function fingerprint(texts: string[]): string {
  return texts.join("\0").replace(/[ \t]+(?:#|\/\/) .*|^\s*(?:(?:#|\/\/) .*)?\n|[ \t]+$/gm, "");
}

function callsTo(model: Model, name: string, all: JsonObject[]): AssistantMessage {
  const content = all.map((args) => ({ type: "tool_call", id: crypto.randomUUID(), name, arguments: args }) as const);
  return { role: "assistant", content, model: model.info.id, stop: "tool_calls" };
}
