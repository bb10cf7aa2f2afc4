import { afterAll, describe, expect, test } from "bun:test";
import { callsOf, textOf, userMessage } from "../../src/protocol/messages.ts";
import { WIRES } from "../../src/protocol/models.ts";
import { call, calls, hang, httpError, raw, say } from "../../tools/model-server/server.ts";
import { Box, until } from "../support/box.ts";
import { Random } from "../support/random.ts";
import { connect, onWire, prompt, result, sse } from "./support.ts";

const box = new Box();
afterAll(() => box[Symbol.asyncDispose]());

const IMAGE = { type: "media", mediaType: "image/png", data: "iVBORw0KGgo=", name: "logo.png" };
const lastBody = () => box.model.requests().at(-1)!.body;

describe.each([...WIRES])("%s", (wire) => {
  test("carries thinking, text, parallel calls and usage, and the request only grows", async () => {
    const { ask, shown } = await onWire(box, wire, { price: { input: 1, output: 10 } });
    const step = {
      ...calls(call("read", { path: "é" }), call("bash")),
      text: "On it.",
      thinking: "Hm.",
      usage: { input: 1000, output: 100 },
    };
    box.script(step, say("Done."), say("Yes."));
    const history: any[] = [prompt("Go.")];
    const reply = await ask(history);
    expect(reply).toMatchObject({ stop: "tool_calls", usage: { input: 1000, output: 100, cost: 0.002 } });
    expect(callsOf(reply).map((one) => one.arguments)).toEqual([{ path: "é" }, {}]);
    expect([shown("thinking"), shown("text")]).toEqual(["Hm.", "On it."]);

    history.push(reply, ...callsOf(reply).map((one) => result(one, "")));
    history.push(await ask(history), prompt("Sure?"));
    expect(textOf(await ask(history))).toBe("Yes.");
    expect(lastBody()).toContain("(no output)");
    expect(box.model.requests().map(({ prefixBreak }) => prefixBreak)).toEqual([null, null, null]);
  });

  test.each(["drop", "error"] as const)("a stream that ends in a %s is a failure to retry", async (fault) => {
    box.script(call("read", {}, { text: "So", fault }));
    const message = expect.stringContaining(fault === "error" ? "Overloaded" : "broke off");
    await expect((await onWire(box, wire)).ask()).rejects.toMatchObject({ retryable: true, message });
  });

  test("reports a reply that reached its limit", async () => {
    box.script(say("So", { stop: "length" }));
    expect((await (await onWire(box, wire)).ask()).stop).toBe("length");
  });

  test("sends an image to a model that takes one, and a note to one that does not", async () => {
    const history = [{ role: "user", content: [IMAGE], source: "prompt" }];
    box.script();
    await (await onWire(box, wire)).ask(history);
    expect(lastBody()).toContain(IMAGE.data);
    await (await onWire(box, wire, { modalities: [] })).ask(history);
    expect(lastBody()).not.toContain(IMAGE.data);
    expect(lastBody()).toContain("logo.png is not shown");
  });

  test("the scripted server refuses what the provider would", async () => {
    const unpaired = {
      "anthropic-messages": [
        "/v1/messages",
        { max_tokens: 9, messages: [{ role: "user", content: [{ type: "tool_result", tool_use_id: "x" }] }] },
      ],
      "openai-chat": ["/v1/chat/completions", { messages: [{ role: "tool", tool_call_id: "x", content: "a" }] }],
      "openai-responses": ["/v1/responses", { input: [{ type: "function_call_output", call_id: "x" }] }],
      gemini: [
        "/v1beta/models/m:streamGenerateContent",
        { contents: [{ role: "user", parts: [{ functionResponse: { name: "x" } }] }] },
      ],
      ollama: ["/api/chat", { messages: [{ role: "tool", content: "a" }] }],
    }[wire];
    const response = await fetch(`${box.model.url}${unpaired[0] as string}`, {
      method: "POST",
      body: JSON.stringify(unpaired[1]),
    });
    expect([response.status, await response.text()]).toEqual([400, expect.stringMatching(/call/)]);
  });
});

describe("signed thinking", () => {
  async function signedHistory() {
    box.script(call("read", {}, { thinking: "Hm." }));
    const reply = await (await onWire(box, "anthropic-messages")).ask();
    reply.content.push({ type: "thinking", text: "Cut off", replay: { signature: "" } });
    return [prompt("Go."), reply, result(reply.content[1])];
  }

  test("goes back whole to its own model, and to no other", async () => {
    const history: any[] = await signedHistory();
    await (await onWire(box, "anthropic-messages")).ask(history);
    const thinking = { type: "thinking", thinking: "Hm.", signature: history[1].content[0].replay.signature };
    expect(box.bodies()[1].messages[1].content).toEqual([thinking, expect.objectContaining({ type: "tool_use" })]);
    await (await onWire(box, "anthropic-messages", {}, "other")).ask(history);
    expect(lastBody()).not.toContain("thinking");
  });

  test("is left out from then on if the server objects", async () => {
    const history: any[] = await signedHistory();
    history[1].content[0].text = "Altered.";
    const { ask } = await onWire(box, "anthropic-messages");
    box.script();
    await ask(history);
    await ask(history);
    expect(box.model.requests().map(({ rejection }) => rejection)).toEqual([
      expect.stringContaining("signature"),
      null,
      null,
    ]);
  });
});

test("an image that the server cannot read does not spoil the session, or later images", async () => {
  const { ask, notices } = await onWire(box, "anthropic-messages");
  const shown = (data: string) => ({ role: "user", content: [{ ...IMAGE, data }], source: "prompt" });
  box.model.play({
    respond: ({ body }) =>
      JSON.stringify(body).includes("BROKEN") ? httpError(400, "Could not process image") : say("Fine."),
  });
  const history: any[] = [shown("BROKEN")];
  history.push(await ask(history), shown("GOOD"));
  await ask(history);
  expect([box.bodies().length, lastBody(), notices.length]).toEqual([3, expect.stringContaining("GOOD"), 1]);
});

test("a server without Responses is spoken to in Chat", async () => {
  box.model.play({ respond: ({ wire }) => (wire === "responses" ? httpError(404, "Not Found") : say("Fine.")) });
  const { ask } = await onWire(box, "openai-responses");
  expect([textOf(await ask()), textOf(await ask())]).toEqual(["Fine.", "Fine."]);
  expect(box.model.requests().map(({ wire }) => wire)).toEqual(["responses", "chat", "chat"]);
});

test("where no form of the address works, the first refusal is shown", async () => {
  box.script(httpError(404, "No endpoints match your data policy"));
  const { ask } = await onWire(box, "openai-chat");
  await expect(ask()).rejects.toThrow(`data policy (The address is ${box.model.url}/v1.)`);
});

test("a blocked Gemini prompt is a refusal, and a malformed call is retried", async () => {
  const { ask } = await onWire(box, "gemini");
  box.script(
    raw(sse({ promptFeedback: { blockReason: "SAFETY" } })),
    raw(sse({ candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }] })),
  );
  expect(await ask()).toMatchObject({ stop: "refusal", refusal: "SAFETY" });
  await expect(ask()).rejects.toMatchObject({ retryable: true });
});

test("no history, however it was interrupted, compacted or moved between models, is refused on any wire", async () => {
  const strict = { short_call_ids: true, alternate_roles: true };
  const models = await Promise.all([
    ...WIRES.flatMap((wire) => [onWire(box, wire), onWire(box, wire, { modalities: [] }, "other")]),
    onWire(box, "openai-chat", strict, "strict"),
    onWire(box, "openai-chat", { tools: "prompt", cache_marks: true }, "plain"),
  ]);
  for (let seed = 0; seed < 40; seed++) {
    const random = new Random(seed);
    const text = () => random.pick(["", " \n", "half \ud83d", "\\ud83d", random.text(8), random.text(8)]);
    const media = () =>
      random.chance(0.2)
        ? [{ ...IMAGE, mediaType: random.pick(["image/png", "application/pdf", "audio/wav", "image/bmp"]) }]
        : [];
    const someCall = () => {
      const id = random.pick([undefined, "functions.read:0", "call_0", "x".repeat(90)]);
      return call(
        random.pick(["read", "functions.read", "9 lives"]),
        random.pick([{ path: text() }, {}, '{"path": "cut']),
        { id },
      );
    };
    const anyReply = () => {
      const options = { text: text(), thinking: random.chance(0.5) ? text().toWellFormed() : undefined };
      return { ...calls(...Array.from({ length: random.below(3) }, someCall)), ...options };
    };
    box.model.play({ respond: anyReply });
    let history: any[] = [];
    let model = random.pick(models);
    for (let step = 0; step < 20; step++) {
      if (history.length === 0 || random.chance(0.5))
        history.push({ role: "user", content: [{ type: "text", text: text() }, ...media()], source: "prompt" });
      if (random.chance(0.25)) model = random.pick(models);
      const reply = await model.ask(history);
      if (random.chance(0.15)) {
        const content = [
          { type: "thinking", text: text() },
          { type: "text", text: text() },
        ];
        history.push({ ...reply, content, stop: random.pick(["interrupted", "error"]) });
        continue;
      }
      const answered = callsOf(reply)
        .filter(() => random.chance(0.9))
        .reverse();
      history.push(reply, ...answered.map((one) => result(one, text(), { ok: random.chance(0.8), media: media() })));
      if (random.chance(0.1))
        history = history.map((message) => (message.role === "tool" ? { ...message, output: "masked" } : message));
      if (random.chance(0.1))
        history = [
          ...(random.chance(0.5) ? [userMessage("Summary.", "system")] : []),
          ...history.slice(random.below(history.length)),
        ];
    }
    expect({ seed, rejections: box.model.requests().flatMap(({ rejection }) => rejection ?? []) }).toEqual({
      seed,
      rejections: [],
    });
    for (const { messages } of box.bodies().filter(({ model }) => model === "strict" || model === "plain")) {
      expect(messages.map(({ role }: any) => role[0]).join("")).toMatch(/^su(?:at+|au)*$/);
    }
  }
});

describe("time limits", () => {
  const limited = (network: any) => connect(box, "anthropic/claude-sonnet-4-6", { network });

  test("silence after the first token is cut by the idle limit", async () => {
    box.script(say("So", { fault: "stall" }));
    const failure = { code: "timeout", retryable: true, message: expect.stringContaining("idle_timeout") };
    await expect((await limited({ idle_timeout: 0.05 })).ask()).rejects.toMatchObject(failure);
  });

  test("the idle limit does not apply before the first token, even after the headers", async () => {
    const start = sse({ type: "message_start", message: {} });
    const whole = sse(
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "Late." } },
      { type: "message_stop" },
    );
    box.script({ kind: "raw", chunks: [start, whole], delayMs: 100 }, hang());
    expect(textOf(await (await limited({ idle_timeout: 0.02 })).ask())).toBe("Late.");
    await expect((await limited({ first_token_timeout: 0.02 })).ask()).rejects.toThrow("first_token_timeout");
  });

  test("pings do not keep a reply alive for ever", async () => {
    box.script({ kind: "raw", chunks: Array(10_000).fill(": ping\n\n"), delayMs: 5 });
    await expect((await limited({ first_token_timeout: 0.05 })).ask()).rejects.toThrow("first_token_timeout");
  });

  test("a slow reader does not count as a silent server", async () => {
    box.script(say(["a", "b"], { delayMs: 1 }));
    const reply = await (await limited({ idle_timeout: 0.5 })).ask(undefined, { onDeltas: () => Bun.sleep(600) });
    expect(textOf(reply)).toBe("ab");
  });

  test("cancelling closes the connection", async () => {
    const controller = new AbortController();
    let connection: AbortSignal | undefined;
    box.script(({ signal }) => {
      connection = signal;
      controller.abort(new Error("Stop."));
      return hang();
    });
    await expect((await limited({})).ask(undefined, { signal: controller.signal })).rejects.toThrow("Stop.");
    await until(() => connection?.aborted);
  });
});

test("one connection serves step after step, though the body ends a little after the reply", async () => {
  const ports = new Set();
  await using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request, self) {
      if (!(await request.text())) return new Response(null, { status: 404 });
      ports.add(self.requestIP(request)!.port);
      return new Response(async function* () {
        yield sse("[DONE]");
        await Bun.sleep(1);
      } as any);
    },
  });
  const { ask } = await onWire(box, "openai-chat", { base_url: server.url.href });
  for (let step = 0; step < 20; step++) await ask();
  expect(ports.size).toBeLessThan(10);
});

test("a redirect is not followed with the key", async () => {
  box.script(httpError(307, "", { location: `${box.model.url}/elsewhere/v1/messages` }));
  await expect((await connect(box, "anthropic/claude-sonnet-4-6")).ask()).rejects.toThrow("redirects to");
  expect(box.bodies().length).toBe(1);
});

test("the window shrinks to what an overflow names", async () => {
  const { ask, info } = await onWire(box, "openai-chat");
  box.script(httpError(400, { error: { type: "exceed_context_size_error", message: "too much", n_ctx: 4096 } }));
  await expect(ask()).rejects.toMatchObject({ code: "overflow", hints: { window: 4096 } });
  expect([info.window, info.maxOutput]).toEqual([4096, 4096]);
});
