/** What an editor sends, checked and put in our terms. */
import type * as acp from "@agentclientprotocol/sdk";
import type { CommandOf } from "../../protocol/commands.ts";
import { AgentError } from "../../protocol/failure.ts";
import { STRING, type JsonObject, type JsonSchema } from "../../protocol/json.ts";
import { conform } from "../../system/conform.ts";

const objects = (properties: JsonSchema["properties"], required: string[]): JsonSchema => ({
  type: "array",
  items: { type: "object", properties, required },
});
const PAIRS = objects({ name: STRING, value: STRING }, ["name", "value"]);
const RESOURCE = { type: "object", properties: { uri: STRING, text: STRING }, required: ["uri"] };
const FIELDS = {
  sessionId: STRING,
  cwd: STRING,
  cursor: STRING,
  modeId: STRING,
  configId: STRING,
  value: STRING,
  mcpServers: objects({ name: STRING, env: PAIRS, headers: PAIRS }, ["name"]),
  prompt: objects({ type: STRING, text: STRING, uri: STRING, resource: RESOURCE }, ["type"]),
};

/** A field means the same in every request. */
export function checked<Params>(params: JsonObject, ...required: (keyof Params & string)[]): Params {
  return conform({ properties: FIELDS, required }, params) as Params;
}

const table = (pairs: acp.EnvVariable[] = []): JsonObject =>
  Object.fromEntries(pairs.map(({ name, value }) => [name, value]));

/** As an entry of our config. */
export function mcpEntry(server: acp.McpServer): JsonObject {
  const { name } = server;
  if ("url" in server) return { name, url: server.url, transport: server.type, headers: table(server.headers) };
  return { name, command: server.command, args: server.args, env: table(server.env) };
}

const shownUri = (uri: string): string =>
  uri.startsWith("file:///") ? Bun.fileURLToPath(uri) + new URL(uri).hash : uri;

/** A link is only named, and the model reads it through the gate. */
export function promptOf(blocks: acp.ContentBlock[]): CommandOf<"prompt"> {
  const media: NonNullable<CommandOf<"prompt">["media"]> = [];
  const embedded: string[] = [];
  const words = blocks.map((block) => {
    if (block.type === "text") return block.text;
    if (block.type === "resource_link" && block.uri) return shownUri(block.uri);
    if (block.type === "image" || block.type === "audio") {
      media.push({ mediaType: block.mimeType, data: block.data });
      return "";
    }
    if (block.type !== "resource" || !block.resource) throw new AgentError("usage", `Cannot take this ${block.type}.`);
    const { resource } = block;
    const name = shownUri(resource.uri);
    if ("text" in resource) embedded.push(`<file path=${JSON.stringify(name)}>\n${resource.text}\n</file>`);
    else media.push({ mediaType: resource.mimeType ?? "application/octet-stream", data: resource.blob, name });
    return name;
  });
  const line = words
    .filter(Boolean)
    .reduce((text, next) => text + (/\S$/.test(text.slice(-1)) && /^\S/.test(next) ? " " : "") + next, "");
  return { type: "prompt", text: [line, ...embedded].join("\n\n"), media };
}
