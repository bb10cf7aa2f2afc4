/** Turns a step into an HTTP response. */
import type { DeclaredTool, Prompt, SeenRequest, WireName } from "./request.ts";
import type { FixedStep, ReplyStep } from "./scenario.ts";
import { callsFor } from "./tools.ts";
import { anthropic } from "./wires/anthropic.ts";
import { chat } from "./wires/chat.ts";
import { gemini } from "./wires/gemini.ts";
import { ollama } from "./wires/ollama.ts";
import { responses } from "./wires/responses.ts";
import type { Reply, Wire } from "./wires/wire.ts";

export const WIRES: Record<WireName, Wire> = { anthropic, chat, responses, gemini, ollama };

export interface Asked {
  request: SeenRequest;
  prompt: Prompt;
  tools: DeclaredTool[];
  inputTokens: number;
}

const aborted = (signal: AbortSignal) =>
  new Promise<void>((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));

function paced(chunks: (string | Uint8Array)[], delayMs: number, until?: Promise<void>): ReadableStream {
  const remaining = chunks.values();
  let cancelled = false;
  return new ReadableStream({
    async pull(controller) {
      const next = remaining.next();
      await (next.done ? until : Bun.sleep(delayMs));
      if (cancelled) return;
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel() {
      cancelled = true;
    },
  });
}

function replyFor(step: ReplyStep, { request, prompt, tools, inputTokens }: Asked): Reply {
  const id = crypto.randomUUID().replaceAll("-", "").slice(0, 24);
  const prefix = request.wire === "anthropic" ? "toolu" : "call";
  const calls = callsFor(step, tools).map((call, index) => ({ ...call, id: call.id ?? `${prefix}_${id}${index}` }));
  const deltas = Array.from({ length: step.repeat ?? 1 }, () => step.deltas ?? (step.text || [])).flat();
  const counted = { input: inputTokens, output: deltas.length + calls.length * 10, cacheRead: 0, cacheWrite: 0 };
  const usage = step.usage === null ? null : { ...counted, ...step.usage };
  return { id, model: prompt.model, thinking: step.thinking, stop: step.stop, deltas, calls, usage };
}

export async function respond(step: FixedStep, asked: Asked): Promise<Response> {
  const { wire: name, signal } = asked.request;
  const wire = WIRES[name];
  const headers = { "content-type": wire.contentType, "cache-control": "no-cache" };
  if (step.kind === "hang") return aborted(signal).then(() => new Response());
  if (step.kind === "error") return Response.json(step.body, { status: step.status, headers: step.headers });
  if (step.kind === "raw")
    return new Response(paced(step.chunks, step.delayMs ?? 0), { headers: { ...headers, ...step.headers } });

  const reply = replyFor(step, asked);
  if (!asked.prompt.stream) return Response.json(wire.whole(reply));
  const ending = step.fault === "error" ? [wire.failure("Overloaded")] : step.fault ? [] : wire.ending(reply);
  const events = [...wire.content(reply), ...ending];
  if (!step.delayMs && !step.fault) return new Response(events.join(""), { headers });
  return new Response(paced(events, step.delayMs ?? 0, step.fault === "stall" ? aborted(signal) : undefined), {
    headers,
  });
}
