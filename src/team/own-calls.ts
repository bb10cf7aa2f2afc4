/** Calls that the program makes for an agent. They take the same route as the model's: gate, hooks and snapshot. */
import { outputLimit } from "../context/budget.ts";
import { execute } from "../engine/pipeline.ts";
import type { Turn } from "../engine/turn.ts";
import { messageOf } from "../protocol/failure.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { ToolResult } from "../protocol/messages.ts";
import { displayPath } from "../system/paths.ts";
import { plural } from "../system/text.ts";
import type { Tool } from "../tools/tool.ts";
import { applyChanges, type Change } from "../workspace/apply-changes.ts";
import type { Member } from "./member.ts";

/** It throws if the call was refused, or could not run. */
export async function ownCall(member: Member, turn: Turn, tool: Tool, args: JsonObject): Promise<ToolResult> {
  const { redactor, workspace } = member;
  const { info } = await member.model();
  const shown = { id: crypto.randomUUID(), name: tool.name };
  await member.emit({ type: "tool_start", ...shown, arguments: redactor.json(args) });
  try {
    const call = { id: shown.id, tool, args, effects: tool.effects(args, workspace) };
    const { ok, output, details } = redactor.json(await execute(member, turn, call, info));
    const result = { ok, output: workspace.cap(output, outputLimit(info)), details };
    await member.emit({ type: "tool_end", ...shown, ...result });
    return result;
  } catch (error) {
    await member.emit({ type: "tool_end", ...shown, ok: false, output: redactor.text(messageOf(error)) });
    throw error;
  }
}

/** Brings a worktree's changes into the project as one call, and so as one change to undo. */
export async function bringIn(member: Member, turn: Turn, from: string, changes: readonly Change[]): Promise<void> {
  if (changes.length === 0) return;
  const paths = changes.map(({ path }) => path);
  const tool: Tool = {
    name: "apply_changes",
    description: "Applies the changes of a worktree to the project.",
    parameters: {},
    effects: () => ({ writes: paths }),
    async run() {
      applyChanges(member.settings.cwd, changes);
      return `Changed ${plural(paths.length, "file")}.`;
    },
  };
  await ownCall(member, turn, tool, { from, files: paths.map((path) => displayPath(member.settings.cwd, path)) });
}
