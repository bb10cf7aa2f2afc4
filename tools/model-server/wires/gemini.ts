import type { Json } from "../request.ts";
import { dataEvent, demand, isRecord, sign, SSE, type Reply, type Wire } from "./wire.ts";

const STOPS = { length: "MAX_TOKENS", refusal: "SAFETY", pause: "STOP" };

function partsOf({ model, thinking, deltas, calls }: Reply): Json[] {
  return [
    ...(thinking ? [{ text: thinking, thought: true }] : []),
    ...deltas.map((text) => ({ text })),
    ...calls.map(({ name, input }, index) => ({
      functionCall: { name, args: input },
      thoughtSignature: index === 0 ? sign(model, "call") : undefined,
    })),
  ];
}

function candidate(parts: Json[], finishReason?: string): Json {
  return { candidates: [{ content: { role: "model", parts }, finishReason, index: 0 }] };
}

function closing({ stop, usage }: Reply, parts: Json[]): Json {
  const usageMetadata = usage && {
    promptTokenCount: usage.input,
    cachedContentTokenCount: usage.cacheRead,
    candidatesTokenCount: usage.output,
  };
  return { ...candidate(parts, stop ? STOPS[stop] : "STOP"), usageMetadata };
}

function check({ model, contents }: Json): void {
  let asked: string[] = [];
  for (const [index, { role, parts }] of (contents as { role: string; parts: Json[] }[]).entries()) {
    demand(role === (index % 2 === 0 ? "user" : "model"), "turns must alternate between user and model");
    demand(parts.length > 0, "contents.parts must not be empty");
    const answered = parts.flatMap((part) => part.functionResponse ?? []);
    demand(
      answered.map(({ name }) => name).join() === asked.join(),
      "function responses must match the function calls",
    );
    for (const { response } of answered) demand(isRecord(response), "function_response.response must be an object");
    for (const part of parts) demand(part.text !== "" || part.thoughtSignature, "a text part is empty");
    const calls = parts.filter((part) => part.functionCall);
    for (const { functionCall } of calls) demand(isRecord(functionCall.args), "function_call.args must be an object");
    const accepted = [sign(model, "call"), "skip_thought_signature_validator"];
    demand(
      !calls[0] || accepted.includes(calls[0].thoughtSignature),
      "Function call is missing a valid thought_signature",
    );
    asked = calls.map(({ functionCall }) => functionCall.name);
  }
  demand(asked.length === 0, "a function call has no response");
}

export const gemini: Wire = {
  contentType: SSE,
  content: (reply) => partsOf(reply).map((part) => dataEvent(candidate([part]))),
  ending: (reply) => [dataEvent(closing(reply, [{ text: "" }]))],
  failure: (message) => dataEvent({ error: { code: 503, status: "UNAVAILABLE", message } }),
  whole: (reply) => closing(reply, partsOf(reply)),
  check,
};
