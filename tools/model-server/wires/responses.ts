import type { Json } from "../request.ts";
import { argumentsOf, demand, halves, isRecord, namedEvent, Pairing, sign, SSE, unixTime } from "./wire.ts";
import type { Reply, Wire } from "./wire.ts";

function outputOf({ id, model, thinking, deltas, calls }: Reply): Json[] {
  const items: Json[] = [];
  if (thinking !== undefined) {
    const summary = [{ type: "summary_text", text: thinking }];
    items.push({ type: "reasoning", id: `rs_${id}`, summary, encrypted_content: sign(model, `rs_${id}`) });
  }
  if (deltas.length > 0) {
    const content = [{ type: "output_text", text: deltas.join(""), annotations: [] }];
    items.push({ type: "message", id: `msg_${id}`, status: "completed", role: "assistant", content });
  }
  for (const [index, call] of calls.entries()) {
    const common = { status: "completed", call_id: call.id, name: call.name, namespace: call.namespace };
    items.push(
      typeof call.input === "string" && !call.input.startsWith("{")
        ? { type: "custom_tool_call", id: `ctc_${id}${index}`, ...common, input: call.input }
        : { type: "function_call", id: `fc_${id}${index}`, ...common, arguments: argumentsOf(call) },
    );
  }
  return items;
}

function whole(reply: Reply): Json {
  const { id, model, stop, usage } = reply;
  const reason = stop === "length" ? "max_output_tokens" : stop === "refusal" ? "content_filter" : undefined;
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: unixTime(),
    status: reason ? "incomplete" : "completed",
    incomplete_details: reason && { reason },
    model,
    output: outputOf(reply),
    usage: usage && {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cacheRead },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: usage.input + usage.output,
    },
  };
}

function* content(reply: Reply): Iterable<string> {
  let sequence = 0;
  const event = (type: string, data: Json) => namedEvent(`response.${type}`, { sequence_number: sequence++, ...data });
  const response = whole(reply);
  const started = { ...response, status: "in_progress", output: [], usage: null };
  yield event("created", { response: started });
  yield event("in_progress", { response: started });
  for (const [output_index, item] of (response.output as Json[]).entries()) {
    const at = { item_id: item.id, output_index };
    const added = (empty: Json) =>
      event("output_item.added", { output_index, item: { ...item, status: "in_progress", ...empty } });
    if (item.type === "reasoning") {
      yield added({ summary: [], encrypted_content: undefined });
      yield event("reasoning_summary_part.added", {
        ...at,
        summary_index: 0,
        part: { type: "summary_text", text: "" },
      });
      yield event("reasoning_summary_text.delta", { ...at, summary_index: 0, delta: reply.thinking });
    } else if (item.type === "message") {
      const within = { ...at, content_index: 0 };
      const [part] = item.content;
      yield added({ content: [] });
      yield event("content_part.added", { ...within, part: { ...part, text: "" } });
      for (const delta of reply.deltas) yield event("output_text.delta", { ...within, delta });
      yield event("output_text.done", { ...within, text: part.text });
      yield event("content_part.done", { ...within, part });
    } else {
      const field = item.type === "function_call" ? "arguments" : "input";
      yield added({ [field]: "" });
      for (const delta of halves(item[field])) yield event(`${item.type}_${field}.delta`, { ...at, delta });
      yield event(`${item.type}_${field}.done`, { ...at, [field]: item[field] });
    }
    yield event("output_item.done", { output_index, item });
  }
}

function check({ model, input, max_output_tokens }: Json): void {
  demand(!(max_output_tokens < 16), "max_output_tokens: integer below minimum value");
  const items: Json[] = typeof input === "string" ? [] : input;
  const pairing = new Pairing();
  for (const [index, item] of items.entries()) {
    if (item.type === "function_call") demand(isRecord(JSON.parse(item.arguments)), "arguments must be a JSON object");
    if (item.type?.endsWith("_call")) pairing.call(item.call_id, item.name, /^[\w-]{1,64}$/);
    else if (item.type?.endsWith("_call_output")) pairing.result(item.call_id);
    else if (item.role === "user") pairing.settled();
    if (item.role) demand(item.content?.length !== 0, "a message is empty");
    if (item.type !== "reasoning") continue;
    demand(
      item.encrypted_content === sign(model, item.id),
      `The encrypted content for item ${item.id} could not be verified.`,
    );
    demand(
      items[index + 1]?.id,
      `Item '${item.id}' of type 'reasoning' was provided without its required following item.`,
    );
  }
  pairing.settled();
}

export const responses: Wire = {
  contentType: SSE,
  content,
  ending(reply) {
    const response = whole(reply);
    return [namedEvent(`response.${response.status}`, { sequence_number: 1e9, response })];
  },
  failure: (message) => namedEvent("response.failed", { response: { error: { code: "server_error", message } } }),
  whole,
  check,
};
