import type { Json } from "../request.ts";
import { argumentsOf, dataEvent, demand, halves, hasText, isRecord, Pairing, SSE, unixTime } from "./wire.ts";
import type { Reply, Wire } from "./wire.ts";

const STOPS = { length: "length", refusal: "content_filter", pause: "stop" };

function whole({ id, model, thinking, deltas, calls, stop, usage }: Reply): Json {
  const tool_calls = calls.map((call) => {
    return { id: call.id, type: "function", function: { name: call.name, arguments: argumentsOf(call) } };
  });
  const message = { role: "assistant", content: deltas.join("") || null, reasoning_content: thinking };
  return {
    id: `chatcmpl-${id}`,
    object: "chat.completion",
    created: unixTime(),
    model,
    choices: [
      {
        index: 0,
        message: { ...message, tool_calls: calls.length > 0 ? tool_calls : undefined },
        finish_reason: stop ? STOPS[stop] : calls.length > 0 ? "tool_calls" : "stop",
      },
    ],
    usage: usage && {
      prompt_tokens: usage.input,
      prompt_tokens_details: { cached_tokens: usage.cacheRead },
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
    },
  };
}

function chunker(reply: Reply) {
  const { choices, usage, ...head } = whole(reply);
  const data = (fields: Json) => dataEvent({ ...head, object: "chat.completion.chunk", ...fields });
  const chunk = (delta: Json, finish_reason: string | null = null) =>
    data({ choices: [{ index: 0, delta, finish_reason }] });
  return { choice: choices[0] as Json, usage, data, chunk };
}

function* content(reply: Reply): Iterable<string> {
  const { choice, chunk } = chunker(reply);
  yield chunk({ role: "assistant", content: "" });
  if (reply.thinking) yield chunk({ reasoning_content: reply.thinking });
  for (const content of reply.deltas) yield chunk({ content });
  for (const [index, call] of ((choice.message.tool_calls ?? []) as Json[]).entries()) {
    yield chunk({ tool_calls: [{ index, ...call, function: { ...call.function, arguments: "" } }] });
    for (const part of halves(call.function.arguments))
      yield chunk({ tool_calls: [{ index, function: { arguments: part } }] });
  }
}

function check({ messages, tools }: Json): void {
  demand(tools?.length !== 0, "tools: empty array");
  const pairing = new Pairing();
  for (const { role, content, tool_calls, tool_call_id } of messages as Json[]) {
    if (role === "tool") pairing.result(tool_call_id);
    else pairing.settled();
    demand(tool_calls?.length !== 0, "tool_calls: empty array");
    demand(
      tool_calls || (Array.isArray(content) ? content.length > 0 : hasText(content)),
      `a ${role} message is empty`,
    );
    for (const call of tool_calls ?? []) {
      demand(isRecord(JSON.parse(call.function.arguments)), "arguments must be a JSON object");
      pairing.call(call.id, call.function.name, /^.{1,40}$/);
    }
  }
  pairing.settled();
}

export const chat: Wire = {
  contentType: SSE,
  content,
  ending(reply) {
    const { choice, usage, data, chunk } = chunker(reply);
    return [chunk({}, choice.finish_reason), data({ choices: [], usage }), "data: [DONE]\n\n"];
  },
  failure: (message) => dataEvent({ error: { type: "server_error", message } }),
  whole,
  check,
};
