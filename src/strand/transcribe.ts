import { callsOf, textOf, type Message } from "../protocol/messages.ts";

/** A message as plain text, for a summariser or a search. */
export function transcribe(message: Message): string {
  if (message.role === "tool") return `[${message.ok ? "result" : "failure"} of ${message.name}] ${message.output}`;
  if (message.role === "user") return `[${message.source === "system" ? "note" : "user"}] ${textOf(message)}`;
  const calls = callsOf(message).map((call) => `[call to ${call.name}] ${JSON.stringify(call.arguments)}`);
  const text = textOf(message);
  return [...(text ? [`[assistant] ${text}`] : []), ...calls].join("\n");
}
