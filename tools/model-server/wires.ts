import type { Json, WireName } from "./request.ts";
import type { ToolCall } from "./tools.ts";

export interface Reply {
  /** Unique per reply; message and call ids derive from it. */
  id: string;
  model: string;
  deltas: string[];
  call?: ToolCall;
  inputTokens: number;
}

interface Wire {
  /** The reply as server-sent events. */
  events(reply: Reply): Iterable<string>;
  /** The reply as one JSON body, for requests that do not stream. */
  whole(reply: Reply): Json;
}

const namedEvent = (type: string, data: Json = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;
const outputTokens = (reply: Reply) => reply.deltas.length + (reply.call ? 10 : 0);
const argumentsOf = (call: ToolCall) => (typeof call.input === "string" ? call.input : JSON.stringify(call.input));
const unixTime = () => Math.floor(Date.now() / 1000);

/** Tool arguments arrive in two pieces, so a client has to join them as it would a real model's. */
function halves(text: string): string[] {
  const characters = Array.from(text);
  const middle = characters.length >> 1;
  return [characters.slice(0, middle).join(""), characters.slice(middle).join("")];
}

const anthropic: Wire = {
  whole: (reply) => ({
    id: `msg_${reply.id}`,
    type: "message",
    role: "assistant",
    model: reply.model,
    content: [
      ...(reply.deltas.length > 0 ? [{ type: "text", text: reply.deltas.join("") }] : []),
      ...(reply.call
        ? [{ type: "tool_use", id: `toolu_${reply.id}`, name: reply.call.name, input: reply.call.input }]
        : []),
    ],
    stop_reason: reply.call ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: {
      input_tokens: reply.inputTokens,
      cache_creation_input_tokens: 0,
      cache_read_input_tokens: 0,
      output_tokens: outputTokens(reply),
    },
  }),

  *events(reply) {
    const message = this.whole(reply);
    const { content, stop_reason, usage } = message;
    yield namedEvent("message_start", {
      message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    });
    yield namedEvent("ping");
    for (const [index, block] of (content as Json[]).entries()) {
      if (block.type === "text") {
        yield namedEvent("content_block_start", { index, content_block: { ...block, text: "" } });
        for (const text of reply.deltas)
          yield namedEvent("content_block_delta", { index, delta: { type: "text_delta", text } });
      } else {
        yield namedEvent("content_block_start", { index, content_block: { ...block, input: {} } });
        for (const partial_json of halves(JSON.stringify(block.input))) {
          yield namedEvent("content_block_delta", { index, delta: { type: "input_json_delta", partial_json } });
        }
      }
      yield namedEvent("content_block_stop", { index });
    }
    yield namedEvent("message_delta", { delta: { stop_reason, stop_sequence: null }, usage });
    yield namedEvent("message_stop");
  },
};

const chat: Wire = {
  whole: (reply) => ({
    id: `chatcmpl-${reply.id}`,
    object: "chat.completion",
    created: unixTime(),
    model: reply.model,
    choices: [
      {
        index: 0,
        message: {
          role: "assistant",
          content: reply.deltas.join("") || null,
          tool_calls: reply.call && [
            {
              id: `call_${reply.id}`,
              type: "function",
              function: { name: reply.call.name, arguments: argumentsOf(reply.call) },
            },
          ],
        },
        finish_reason: reply.call ? "tool_calls" : "stop",
      },
    ],
    usage: {
      prompt_tokens: reply.inputTokens,
      completion_tokens: outputTokens(reply),
      total_tokens: reply.inputTokens + outputTokens(reply),
    },
  }),

  *events(reply) {
    const { choices, usage, ...head } = this.whole(reply);
    const data = (fields: Json) =>
      `data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", ...fields })}\n\n`;
    const chunk = (delta: Json, finish_reason: string | null = null) =>
      data({ choices: [{ index: 0, delta, finish_reason }] });
    yield chunk({ role: "assistant", content: "" });
    for (const content of reply.deltas) yield chunk({ content });
    for (const call of choices[0].message.tool_calls ?? []) {
      yield chunk({ tool_calls: [{ index: 0, ...call, function: { ...call.function, arguments: "" } }] });
      for (const part of halves(call.function.arguments))
        yield chunk({ tool_calls: [{ index: 0, function: { arguments: part } }] });
    }
    yield chunk({}, choices[0].finish_reason);
    yield data({ choices: [], usage });
    yield "data: [DONE]\n\n";
  },
};

function responsesOutput({ id, deltas, call }: Reply): Json[] {
  const items: Json[] = [];
  if (deltas.length > 0) {
    const content = [{ type: "output_text", text: deltas.join(""), annotations: [] }];
    items.push({ type: "message", id: `msg_${id}`, status: "completed", role: "assistant", content });
  }
  if (call) {
    const common = { status: "completed", call_id: `call_${id}`, name: call.name, namespace: call.namespace };
    items.push(
      typeof call.input === "string"
        ? { type: "custom_tool_call", id: `ctc_${id}`, ...common, input: call.input }
        : { type: "function_call", id: `fc_${id}`, ...common, arguments: argumentsOf(call) },
    );
  }
  return items;
}

const responses: Wire = {
  whole: (reply) => ({
    id: `resp_${reply.id}`,
    object: "response",
    created_at: unixTime(),
    status: "completed",
    model: reply.model,
    output: responsesOutput(reply),
    usage: {
      input_tokens: reply.inputTokens,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens: outputTokens(reply),
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: reply.inputTokens + outputTokens(reply),
    },
  }),

  *events(reply) {
    let sequence = 0;
    const event = (type: string, data: Json) =>
      namedEvent(`response.${type}`, { sequence_number: sequence++, ...data });
    const response = this.whole(reply);
    const started = { ...response, status: "in_progress", output: [], usage: null };
    yield event("created", { response: started });
    yield event("in_progress", { response: started });
    for (const [output_index, item] of (response.output as Json[]).entries()) {
      const added = (empty: Json) =>
        event("output_item.added", { output_index, item: { ...item, status: "in_progress", ...empty } });
      if (item.type === "message") {
        const at = { item_id: item.id, output_index, content_index: 0 };
        const [part] = item.content;
        yield added({ content: [] });
        yield event("content_part.added", { ...at, part: { ...part, text: "" } });
        for (const delta of reply.deltas) yield event("output_text.delta", { ...at, delta });
        yield event("output_text.done", { ...at, text: part.text });
        yield event("content_part.done", { ...at, part });
      } else {
        const at = { item_id: item.id, output_index };
        const field = item.type === "function_call" ? "arguments" : "input";
        yield added({ [field]: "" });
        for (const delta of halves(item[field])) yield event(`${item.type}_${field}.delta`, { ...at, delta });
        yield event(`${item.type}_${field}.done`, { ...at, [field]: item[field] });
      }
      yield event("output_item.done", { output_index, item });
    }
    yield event("completed", { response });
  },
};

export const WIRES: Record<WireName, Wire> = { anthropic, chat, responses };
