import type { ModelOptions } from "../config/sections/models.ts";
import type { Usage } from "../protocol/messages.ts";
import type { Effort, WireName } from "../protocol/models.ts";
import type { ModelInfo } from "./model.ts";

type Rates = NonNullable<ModelOptions["price"]>;

export interface Price extends Rates {
  /** Higher rates for prompts of more than `above` tokens, lowest first. */
  tiers?: (Rates & { above: number })[];
}

/** Where a provider is, and what lets us in. */
export interface Endpoint {
  vendor: string;
  wire: WireName;
  baseUrl: string;
  key: string | undefined;
  /** The variable that holds the key, or would. */
  keyVariable: string | undefined;
  keyHeader: string | undefined;
  headers: Record<string, string> | undefined;
}

/** All that a wire needs to know of one model. What a server teaches us about itself is written back here. */
export interface Profile extends Endpoint {
  /** The provider's own id for the model. */
  name: string;
  info: ModelInfo;
  /** Already one that the model takes. Undefined leaves it to the provider. */
  effort: Effort | undefined;
  options: ModelOptions & { price?: Price };
}

export function costOf(usage: Usage, price: Price): number {
  const rates = price.tiers?.findLast(({ above }) => usage.input > above) ?? price;
  const fresh = Math.max(0, usage.input - usage.cacheRead - usage.cacheWrite);
  const cached =
    usage.cacheRead * (rates.cache_read ?? rates.input) + usage.cacheWrite * (rates.cache_write ?? rates.input);
  return (fresh * rates.input + cached + usage.output * rates.output) / 1e6;
}
