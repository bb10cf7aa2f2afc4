import type { RemoteAgentConfig } from "../../config/sections/interop.ts";
import type { Settings } from "../../config/settings.ts";
import { AgentError } from "../../protocol/failure.ts";

/** Of two with one name, the higher layer's counts. */
export function remoteAgents({ config, safeMode }: Settings): RemoteAgentConfig[] {
  return safeMode ? [] : [...new Map(config.a2a.map((agent) => [agent.name, agent])).values()];
}

export function findRemote(settings: Settings, name: string, evenDisabled = false): RemoteAgentConfig {
  const found = remoteAgents(settings).find((agent) => agent.name === name);
  if (!found) throw new AgentError("config", `There is no A2A agent "${name}". "agent a2a list" shows them.`);
  if (found.enabled || evenDisabled) return found;
  throw new AgentError("config", `${name} is disabled. Run "agent a2a enable ${name}".`);
}
