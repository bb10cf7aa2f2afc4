/** `agent doctor --speed`: times the model on a made-up prompt, which no cache can hold. */
import { openSession } from "../app/open.ts";
import type { Settings } from "../config/settings.ts";
import type { Model } from "../models/model.ts";
import { AgentError } from "../protocol/failure.ts";
import { userMessage } from "../protocol/messages.ts";

const FILLER = "The quick brown fox jumps over the lazy dog. ".repeat(40);
const REPLY_TOKENS = 64;

async function timeReply(model: Model, text: string, maxOutput: number) {
  const start = performance.now();
  let first: number | undefined;
  const { usage } = await model.reply({
    system: crypto.randomUUID(),
    tools: [],
    messages: [userMessage(text, "prompt")],
    maxOutput,
    estimatedInput: 0,
    cacheKey: "doctor",
    signal: new AbortController().signal,
    onDeltas: async () => void (first ??= performance.now()),
    notice() {},
  });
  return { usage, start, first, end: performance.now() };
}

export async function measureSpeed(settings: Settings): Promise<{ model: Model; summary: string }> {
  const session = await openSession(settings, { interactive: false, save: false, hooks: false });
  try {
    const model = await session.model();
    // The first request may have to load the model.
    if (model.serving) await timeReply(model, "Hello.", 1);
    const { usage, start, first, end } = await timeReply(
      model,
      `${FILLER}\nWrite a long story about this fox.`,
      REPLY_TOKENS,
    );
    if (!usage || !first) throw new AgentError("provider", `${model.info.id} gave no text, or no count of its tokens.`);
    const rate = (tokens: number, ms: number): string => ((tokens * 1000) / Math.max(ms, 1)).toFixed(1);
    const rates = `reads ${rate(usage.input - usage.cacheRead, first - start)} tokens a second and writes ${rate(usage.output - 1, end - first)}`;
    return { model, summary: `${model.info.id} ${rates}, in a window of ${model.info.window}.` };
  } finally {
    await session.close();
  }
}
