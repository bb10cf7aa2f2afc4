import type { Settings } from "../config/settings.ts";
import { BUILT_IN } from "./built-in.ts";
import { catalogFor } from "./catalog.ts";

/** The variables of this environment that hold a key of any provider: built in, in the catalog, or configured. */
export function providerKeyVariables({ env, config, dirs }: Pick<Settings, "env" | "config" | "dirs">): string[] {
  const configured = Object.values(config.providers).map((provider) => provider.key_env);
  const isKnown = (name: string): boolean =>
    /KEY|TOKEN|_PAT$/.test(name) &&
    (Object.values(BUILT_IN).some(({ keys }) => keys?.includes(name)) || catalogFor(dirs).namesKey(name));
  return Object.keys(env).filter((name) => env[name] && (configured.includes(name) || isKnown(name)));
}
