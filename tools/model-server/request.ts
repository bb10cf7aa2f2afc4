export type WireName = "anthropic" | "chat" | "responses" | "gemini" | "ollama";

// Request bodies come from other programs and differ by version, so they stay loosely typed.
// oxlint-disable-next-line typescript/no-explicit-any
export type Json = Record<string, any>;

export interface DeclaredTool {
  name: string;
  namespace?: string;
  /** JSON Schema of the input; absent for hosted and free-form tools. */
  schema?: Json;
}

/** A request body split into the three parts that a prompt cache sees. */
export interface Prompt {
  model: string;
  stream: boolean;
  tools: Json[];
  system: Json[];
  messages: Json[];
}

const isInstruction = (message: Json) => message.role === "system" || message.role === "developer";

export function parsePrompt(wire: WireName, body: Json): Prompt {
  const listed: Json[] = (wire === "responses" ? body.input : wire === "gemini" ? body.contents : body.messages) ?? [];
  const all = typeof listed === "string" ? [{ role: "user", content: listed }] : listed;
  const firstTurn = all.findIndex((message) => !isInstruction(message));
  const leading = firstTurn < 0 ? all : all.slice(0, firstTurn);
  const instructions = body.system ?? body.instructions ?? body.systemInstruction?.parts;
  return {
    model: body.model ?? "",
    stream: body.stream === true || wire === "gemini",
    // The Responses wire may also carry tool definitions as leading input items.
    tools: [...(body.tools ?? []), ...leading.flatMap((item) => item.tools ?? [])],
    system: [
      ...(instructions ? [{ role: "system", content: instructions }] : []),
      ...leading.filter((item) => !item.tools),
    ],
    messages: all.slice(leading.length),
  };
}

export function declaredTools(definitions: Json[], namespace?: string): DeclaredTool[] {
  return definitions.flatMap((definition) => {
    if (definition.type === "namespace") return declaredTools(definition.tools ?? [], definition.name);
    if (definition.functionDeclarations) return declaredTools(definition.functionDeclarations);
    const tool = definition.function ?? definition;
    return [
      {
        name: tool.name ?? tool.type,
        namespace,
        schema: tool.input_schema ?? tool.parameters ?? tool.parametersJsonSchema,
      },
    ];
  });
}

/** A request as a scenario's functions see it, on any wire. */
export interface SeenRequest {
  wire: WireName;
  url: URL;
  headers: Headers;
  body: Json;
  system: string;
  toolNames: string[];
  /** The text of each message after the system prompt, tool results included. */
  texts: string[];
  /** The last of `texts`: the newest prompt or tool result. */
  last: string;
  /** Aborts when the client goes away. */
  signal: AbortSignal;
}

const TEXT_FIELDS = ["text", "content", "parts", "functionResponse", "response", "output", "error"];

export function textIn(value: unknown): string {
  if (typeof value !== "object" || value === null) return typeof value === "string" ? value : "";
  const inner = Array.isArray(value) ? value : TEXT_FIELDS.map((field) => (value as Json)[field]);
  return inner.map(textIn).filter(Boolean).join("\n");
}

const canonical = (value: unknown) =>
  JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));

/** One string per content block, so that `"hi"` and `[{type: "text", text: "hi"}]` compare equal. */
function blocks({ parts: given, content = given, ...rest }: Json): string[] {
  const parts: unknown[] = typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
  return parts.length > 0 ? parts.map((part) => canonical([rest, part])) : [canonical(rest)];
}

/** Where `next` stops being an append-only extension of `previous`, or null if it never does. */
export function findPrefixBreak(previous: Prompt, next: Prompt): string | null {
  if (previous.model !== next.model) return "model";
  if (canonical(previous.tools) !== canonical(next.tools)) return "tools";
  if (previous.system.flatMap(blocks).join() !== next.system.flatMap(blocks).join()) return "system";
  const after = next.messages.flatMap(blocks);
  const changed = previous.messages.flatMap(blocks).findIndex((block, i) => block !== after[i]);
  return changed < 0 ? null : `message block ${changed}`;
}
