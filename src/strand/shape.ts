/** Tells an entry from a damaged line that is still JSON, as far as the code that reads entries relies on it. */
import type { Entry } from "../protocol/entries.ts";
import { isObject, type Json } from "../protocol/json.ts";

const areStrings = (...values: (Json | undefined)[]): boolean => values.every((value) => typeof value === "string");

function isPart(part: Json): boolean {
  if (!isObject(part)) return false;
  if (part.type === "tool_call") return areStrings(part.id, part.name) && isObject(part.arguments);
  if (part.type === "media") return areStrings(part.mediaType, part.data);
  return (part.type === "text" || part.type === "thinking") && areStrings(part.text);
}

function isMessage(message: Json | undefined): boolean {
  if (!isObject(message)) return false;
  const { role, content } = message;
  if (role === "tool") return areStrings(message.callId, message.name, message.output);
  return (role === "user" || role === "assistant") && Array.isArray(content) && content.every(isPart);
}

export function isEntry(record: Json | undefined): record is Entry & Json {
  if (!isObject(record) || !Number.isInteger(record.id) || !Number.isInteger(record.parent)) return false;
  if (record.kind === "message") return isMessage(record.message);
  if (record.kind === "compaction") return Array.isArray(record.messages) && record.messages.every(isMessage);
  return record.kind !== "turn" || isObject(record.result);
}
