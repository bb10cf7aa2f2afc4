/** Agents in other programs, as children. */
import type { Settings } from "../config/settings.ts";
import { converse } from "../engine/machine.ts";
import { remoteAgents } from "../links/a2a/configured.ts";
import { isOutsideAgent } from "../links/outside/agent.ts";
import { typedText } from "../protocol/messages.ts";
import { oneLine } from "../system/text.ts";
import type { Tool } from "../tools/tool.ts";
import type { Job } from "./crew.ts";
import type { AgentDefinition } from "./definitions.ts";
import { ownCall } from "./own-calls.ts";

/** The task, and whatever the agent reads, goes to someone other than the user's model: the gate has a say first. */
export const driveOutside: Job["drive"] = async (child, turn, input) => {
  const agent = child.selector ?? "";
  const tool: Tool = {
    name: "outside_agent",
    description: "Hands a task to an agent in another program.",
    parameters: {},
    effects: () => ({ external: true }),
    run: async () => "Handed over.",
  };
  if (isOutsideAgent(agent)) await ownCall(child, turn, tool, { name: agent, task: typedText(input) });
  await converse(child, turn, input);
};

export function outsideAgent(name: string, description = "An agent in another program."): AgentDefinition {
  return { name, description: oneLine(description, 200), source: "config", model: name, drive: driveOutside };
}

/** Those that the config names. Any other selector of an outside agent works as a name too. */
export function outsideAgents(settings: Settings): AgentDefinition[] {
  const local = settings.safeMode ? [] : Object.keys(settings.config.acp);
  const remote = remoteAgents(settings).filter(({ enabled }) => enabled);
  return [
    ...local.map((name) => outsideAgent(`acp/${name}`, "Another coding agent, which works in this project.")),
    ...remote.map(({ name, description = "" }) =>
      outsideAgent(`a2a/${name}`, `Remote; it sees only the task. ${description}`),
    ),
  ];
}
