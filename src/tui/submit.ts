/** What Enter does with the draft. */
import { existsSync } from "node:fs";
import { SLASH_COMMAND } from "../protocol/commands.ts";
import { AgentError } from "../protocol/failure.ts";
import { nearest } from "../system/text.ts";
import type { App } from "./app.ts";
import { allCommands, COMMANDS } from "./commands/table.ts";
import { mentionedFiles } from "./mentions.ts";

/** Joins the running turn at its next step, unless it `waits` for the turn's end. */
export async function sendMessage(app: App, text: string, attach: string[], waits = false): Promise<void> {
  const { conversation } = app;
  const steers = conversation.gauges.running && !waits;
  if (!conversation.gauges.running) app.unrecorded = text;
  await conversation.send(steers ? { type: "steer", text, attach } : { type: "prompt", text, attach });
}

async function runSlashCommand(
  app: App,
  text: string,
  name: string,
  argument: string,
  attach: string[],
): Promise<unknown> {
  const { conversation } = app;
  const own = COMMANDS.find((command) => command.name === name.toLowerCase() || command.alias === name);
  if (own) return own.run(app, argument, attach);
  if (name === "workflow" && conversation.gauges.running && (argument === "pause" || argument === "stop")) {
    await conversation.send({ type: "halt_workflow", action: argument });
    return conversation.transcript.note(`Asked the workflow to ${argument}.`);
  }
  const names = (await allCommands(conversation)).map((command) => command.name);
  if (names.includes(name)) {
    if (!conversation.gauges.running) conversation.transcript.add({ kind: "user", text });
    return conversation.send({ type: "prompt", text, attach });
  }
  // A message may well begin with a path, such as /tmp.
  if (existsSync(`/${name}`)) return sendMessage(app, text, attach);
  throw new AgentError("usage", `There is no /${name}. Did you mean /${nearest(name, names)}?`);
}

/** Acts on a line as if it had been typed. `typed` is the part that the user wrote, without pastes. */
export async function dispatch(app: App, text: string, typed: string, attached: string[] = []): Promise<unknown> {
  const { conversation, host } = app;
  if (typed.startsWith("!")) return conversation.send({ type: "shell", command: text.slice(1).trim() });
  const attach = [...attached, ...mentionedFiles(typed, host.cwd)];
  const [, name, argument = ""] = (typed.startsWith("/") && SLASH_COMMAND.exec(text)) || [];
  if (name) return runSlashCommand(app, text, name, argument, attach);
  const waits = typed.startsWith("+") && conversation.gauges.running;
  return sendMessage(app, waits ? text.slice(1).trimStart() : text, attach, waits).catch((error: unknown) => {
    app.giveBack([text]);
    throw error;
  });
}

export async function submit(app: App): Promise<void> {
  const { composer } = app;
  const { text: typed, caret } = composer.draft;
  if (typed[caret - 1] === "\\") return composer.draft.replace(caret - 1, caret, "\n");
  if (typed.trim() && typed.trim() !== "!") await dispatch(app, composer.take().trimEnd(), typed);
}
