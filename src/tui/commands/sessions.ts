import { plural } from "../../system/text.ts";
import type { App } from "../app.ts";
import { picker } from "../dialogs/picker.ts";
import { joined, shortId } from "../layout.ts";
import { ago, requireIdle } from "./shared.ts";

export async function pickSession({ host, display, conversation }: App): Promise<string | undefined> {
  const sessions = (await host.sessions()).filter(({ id }) => id !== conversation.gauges.id);
  if (sessions.length === 0) {
    conversation.transcript.note("This project has no other sessions.");
    return undefined;
  }
  const items = sessions.map(({ id, title, updated }) => {
    return { label: title || "(untitled)", detail: joined(ago(updated), shortId(id)), value: id };
  });
  return (await display.open(picker({ title: `Resume one of ${plural(items.length, "session")}`, items })))?.[0];
}

export async function resume(app: App, reference: string): Promise<void> {
  requireIdle(app);
  const { conversation } = app;
  const id = reference || (await pickSession(app));
  if (!id || conversation.gauges.id.startsWith(id)) return;
  await conversation.open(id);
  conversation.transcript.note(`Resumed session ${shortId(conversation.gauges.id)}.`);
}

export function session(app: App, reference: string): Promise<void> {
  const { transcript, gauges } = app.conversation;
  if (!reference) transcript.note(`This is session ${gauges.id}.`);
  return resume(app, reference);
}

/** The model and the mode carry over, so that a new session never has more authority than the footer showed. */
export async function startNew(app: App): Promise<void> {
  requireIdle(app);
  const { conversation } = app;
  const { model, mode } = conversation.gauges;
  await conversation.open();
  if (mode !== conversation.gauges.mode) await conversation.send({ type: "set_mode", mode });
  if (model && model !== conversation.gauges.model) await conversation.send({ type: "set_model", model });
  await conversation.refresh();
  conversation.transcript.note("Started a new session. /resume goes back.");
}
