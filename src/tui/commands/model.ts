import type { App } from "../app.ts";

export async function chooseModel({ conversation }: App, model: string): Promise<void> {
  await conversation.send({ type: "set_model", model });
}

export async function firstRun(_app: App): Promise<void> {}
