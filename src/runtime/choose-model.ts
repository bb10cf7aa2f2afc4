import type { ProviderOptions } from "../config/sections/models.ts";
import { fitEffort } from "../models/effort.ts";
import type { Model } from "../models/model.ts";
import { parseSelector } from "../models/selector.ts";
import { AgentError } from "../protocol/failure.ts";
import { RemoteModel } from "../wires/remote-model.ts";
import type { Session } from "./session.ts";

const BUILT_IN: Record<string, ProviderOptions> = {
  anthropic: {
    wire: "anthropic-messages",
    base_url: "https://api.anthropic.com",
    key_env: "ANTHROPIC_API_KEY",
    context: 1_000_000,
    modalities: ["image", "pdf"],
    price: { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 },
  },
  "openai-compatible": { key_env: "OPENAI_COMPATIBLE_API_KEY" },
};

/** The model that a selector names or, without one, the only one that can be found. */
export async function chooseModel({ settings }: Session, selector: string | undefined): Promise<Model> {
  if (!selector) throw new AgentError("config", "No model is chosen. Pass --model VENDOR/MODEL.");
  const { target, vendor, name, effort } = parseSelector(selector);
  const provider = { ...BUILT_IN[vendor], ...settings.config.providers[vendor] };
  const baseUrl = settings.env[`${vendor.toUpperCase().replace(/\W/g, "_")}_BASE_URL`] || provider.base_url;
  if (!baseUrl || !name) throw new AgentError("config", `There is no model "${selector}".`);
  const options = { ...provider, ...provider.models?.[name] };
  const window = options.context ?? 128_000;
  return new RemoteModel(settings, {
    vendor,
    name,
    wire: options.wire ?? "openai-chat",
    baseUrl,
    key: provider.key_env && settings.env[provider.key_env],
    keyVariable: provider.key_env,
    keyHeader: provider.key_header,
    headers: provider.headers,
    effort: fitEffort(effort, options),
    options,
    info: {
      id: target,
      selector,
      window,
      maxOutput: options.max_output ?? Math.min(32_000, Math.floor(window / 4)),
      modalities: options.modalities ?? [],
      priced: options.price !== undefined,
    },
  });
}
