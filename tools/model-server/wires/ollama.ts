import type { Json } from "../request.ts";
import { demand, isRecord, type Reply, type Wire } from "./wire.ts";

const line = (value: Json) => `${JSON.stringify(value)}\n`;
const callsOf = ({ calls }: Reply) =>
  calls.map(({ id, name, input }) => ({ id, function: { name, arguments: input } }));

function chunk({ model }: Reply, fields: Json): Json {
  return { model, message: { role: "assistant", content: "", ...fields }, done: false };
}

function closing(reply: Reply, fields: Json): Json {
  const counts = { prompt_eval_count: reply.usage?.input, eval_count: reply.usage?.output };
  return { ...chunk(reply, fields), done: true, done_reason: reply.stop === "length" ? "length" : "stop", ...counts };
}

function* content(reply: Reply): Iterable<string> {
  if (reply.thinking) yield line(chunk(reply, { thinking: reply.thinking }));
  for (const content of reply.deltas) yield line(chunk(reply, { content }));
  if (reply.calls.length > 0) yield line(chunk(reply, { tool_calls: callsOf(reply) }));
}

function check({ messages }: Json): void {
  let unanswered = 0;
  for (const { role, content, tool_calls = [] } of messages as Json[]) {
    demand(typeof content === "string", "cannot unmarshal into messages.content of type string");
    demand(role === "tool" ? unanswered-- > 0 : unanswered === 0, "each call must have one result");
    for (const call of tool_calls) demand(isRecord(call.function.arguments), "cannot unmarshal into arguments");
    unanswered += tool_calls.length;
  }
  demand(unanswered === 0, "each call must have one result");
}

export const ollama: Wire = {
  contentType: "application/x-ndjson",
  content,
  ending: (reply) => [line(closing(reply, {}))],
  failure: (error) => line({ error }),
  whole: (reply) =>
    closing(reply, { content: reply.deltas.join(""), thinking: reply.thinking, tool_calls: callsOf(reply) }),
  check,
};
