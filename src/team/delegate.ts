import { AgentError } from "../protocol/failure.ts";
import { userMessage, type ToolResult } from "../protocol/messages.ts";
import { describeResult, type Crew } from "./crew.ts";
import { EXPLORER, findAgent, specFor } from "./definitions.ts";
import type { Member } from "./member.ts";

export async function delegate(crew: Crew, parent: Member, task: string, agent?: string): Promise<ToolResult> {
  if (!task.trim()) throw new AgentError("usage", "The task is empty.");
  const definition = findAgent(crew.root.settings, agent?.trim() || EXPLORER.name);
  const result = await crew.run(parent, parent.turns.current!, {
    spec: specFor(parent, definition, crew.numbered(definition.name)),
    drive: definition.drive,
    input: () => userMessage(task, "prompt"),
  });
  return { ok: result.status === "done", output: describeResult(result) };
}
