import { AgentError, messageOf } from "../protocol/failure.ts";
import type { FromSchema, JsonObject, JsonSchema } from "../protocol/json.ts";
import type { ToolResult } from "../protocol/messages.ts";
import type { HostToolDeclaration } from "../protocol/server.ts";

const VALID_NAME = /^[A-Za-z][\w-]{0,63}$/;

export interface HostToolContext {
  /** Aborts when the turn is cancelled. */
  readonly signal: AbortSignal;
  /** Live output, which arrives as `tool_progress` events. */
  progress(text: string): void;
}

/** A tool that runs in the embedding program. It passes the same gate, hooks and redaction as a built-in one. */
export interface HostTool<Arguments = JsonObject> extends HostToolDeclaration {
  /** The model reads a string as it is, and any other value as JSON. What is thrown becomes a failed result. */
  run(args: Arguments, context: HostToolContext): unknown;
}

/** Infers the type of a tool's arguments from its schema, which the engine checks before it calls the tool. */
export function defineTool<const Schema extends JsonSchema>(
  tool: Omit<HostTool<FromSchema<Schema>>, "parameters"> & { parameters: Schema },
): HostTool {
  if (!VALID_NAME.test(tool.name)) {
    throw new AgentError("usage", `A tool's name is up to 64 letters, digits, "_" and "-", not "${tool.name}".`);
  }
  return tool as unknown as HostTool;
}

export async function callHostTool(
  tools: readonly HostTool[],
  name: string,
  args: JsonObject,
  context: HostToolContext,
): Promise<ToolResult> {
  try {
    const value = await tools.find((tool) => tool.name === name)!.run(args, context);
    return { ok: true, output: typeof value === "string" ? value : (JSON.stringify(value) ?? "") };
  } catch (error) {
    return { ok: false, output: messageOf(error) };
  }
}
