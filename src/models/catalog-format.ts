/**
 * Writes the catalog: a header, a line for each provider, an empty line, and a line for each model.
 * A provider's line says where its models are, so that a look-up touches little of the text. Fields are split by tabs.
 */
import * as v from "valibot";
import { AgentError } from "../protocol/failure.ts";
import { EFFORTS, type WireName } from "../protocol/models.ts";
import { parseJson } from "../system/conform.ts";

const CATALOG_HEADER = "agent catalog 1: data from models.dev, MIT licence, copyright 2025 models.dev\n";

const word = v.pipe(v.string(), v.regex(/^[!-~]+$/));
const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.fallback(v.optional(schema), undefined);
const amount = v.pipe(v.number(), v.minValue(0));
const rates = { input: amount, output: amount, cache_read: maybe(amount), cache_write: maybe(amount) };
const route = { npm: maybe(v.string()), api: maybe(word), shape: maybe(v.string()) };

/** The parts of `https://models.dev/api.json` that we use. */
const providerSchema = v.object({ id: word, env: v.array(word), ...route, models: v.record(v.string(), v.unknown()) });
const modelSchema = v.object({
  id: word,
  tool_call: v.literal(true),
  status: maybe(v.string()),
  reasoning: maybe(v.boolean()),
  reasoning_options: maybe(v.array(v.object({ type: v.string(), values: maybe(v.array(v.unknown())) }))),
  interleaved: maybe(v.object({ field: v.string() })),
  modalities: maybe(v.object({ input: v.array(v.string()) })),
  limit: maybe(v.object({ context: amount, input: maybe(amount), output: maybe(amount) })),
  cost: maybe(v.object({ ...rates, tiers: maybe(v.array(v.object({ ...rates, tier: v.object({ size: amount }) }))) })),
  provider: maybe(v.object(route)),
});

type Source = v.InferOutput<typeof modelSchema>;

/** Chat addresses that the source leaves to the vendor's package. */
const ADDRESSES: Record<string, string> = {
  aihubmix: "https://aihubmix.com/v1",
  cerebras: "https://api.cerebras.ai/v1",
  cohere: "https://api.cohere.ai/compatibility/v1",
  deepinfra: "https://api.deepinfra.com/v1/openai",
  togetherai: "https://api.together.xyz/v1",
  venice: "https://api.venice.ai/api/v1",
  vercel: "https://ai-gateway.vercel.sh/v1",
};

function wireOf({ npm, shape }: NonNullable<Source["provider"]>): WireName | undefined {
  if (shape) return shape === "responses" ? "openai-responses" : "openai-chat";
  if (npm === "@ai-sdk/anthropic") return "anthropic-messages";
  if (npm === "@ai-sdk/openai" || npm === "@ai-sdk/azure") return "openai-responses";
  return npm === "@ai-sdk/google" ? "gemini" : npm ? "openai-chat" : undefined;
}

function priceField({ cost }: Source): string {
  const numbers = (tier: NonNullable<Source["cost"]>): string =>
    [tier.input, tier.output, tier.cache_read, tier.cache_write].join();
  const tiers = cost?.tiers?.toSorted((a, b) => a.tier.size - b.tier.size) ?? [];
  return cost ? [numbers(cost), ...tiers.map((tier) => `${numbers(tier)},${tier.tier.size}`)].join(";") : "";
}

function modelLine(model: Source): string {
  const { id, limit, provider, reasoning_options: options = [] } = model;
  const takes = (modality: string): boolean | undefined => model.modalities?.input.includes(modality);
  const offers = (type: string): boolean => options.some((option) => option.type === type);
  const flags = Object.entries({
    i: takes("image"),
    p: takes("pdf"),
    a: takes("audio"),
    r: model.reasoning,
    b: offers("budget_tokens"),
    t: offers("toggle"),
    c: model.interleaved?.field === "reasoning_content",
    d: model.status === "deprecated",
  });
  const efforts = EFFORTS.flatMap((level, index) =>
    options.some(({ values }) => values?.includes(level)) ? index : [],
  );
  const letters = flags.map(([letter, set]) => (set ? letter : "")).join("") + efforts.join("");
  const fields = [id, limit?.input || limit?.context, limit?.output, letters, priceField(model)];
  return `${[...fields, provider && wireOf(provider), provider?.api].join("\t").trimEnd()}\n`;
}

function valid<Schema extends v.GenericSchema<unknown, { id: string }>>(schema: Schema, table: unknown) {
  const parsed = Object.values(table ?? {}).map((value) => v.safeParse(schema, value));
  return parsed.flatMap((result) => (result.success ? [result.output] : [])).sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** `json` has the shape of models.dev's `api.json`. Entries that do not are left out. */
export function compileCatalog(json: string): string {
  let index = CATALOG_HEADER;
  let models = "\n";
  for (const provider of valid(providerSchema, parseJson(json))) {
    const lines = valid(modelSchema, provider.models).map(modelLine).join("");
    const keys = provider.env.filter((name) => /KEY|TOKEN(?!.*_(?:URL|ID)$)|_PAT$/.test(name) && !name.endsWith("_ID"));
    const span = [models.length - 1, lines.length + 1];
    const fields = [provider.id, wireOf(provider), provider.api ?? ADDRESSES[provider.id], keys.join(), ...span];
    index += `${fields.join("\t")}\n`;
    models += lines;
  }
  if (models === "\n")
    throw new AgentError("usage", "That is not a model catalog. It must be JSON shaped like models.dev/api.json.");
  return index + models;
}
