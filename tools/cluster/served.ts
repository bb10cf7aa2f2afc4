/** A running `agent serve`, reached with plain HTTP. */
import type { ServedEvent } from "../../src/protocol/server.ts";
import { LINES } from "../../src/system/framing.ts";
import { readSse } from "../../src/wires/sse.ts";

export const TOKEN = "token-for-a-throwaway-server";

export interface Launch {
  binary: string;
  args: string[];
  cwd: string;
  env: Record<string, string | undefined>;
}

export class Served {
  readonly url: string;
  readonly child: Bun.Subprocess<"ignore", "pipe", "pipe">;
  readonly stderr: Promise<string>;

  private constructor(url: string, child: Served["child"]) {
    this.url = url;
    this.child = child;
    this.stderr = child.stderr.text();
  }

  static async start({ binary, args, cwd, env }: Launch): Promise<Served> {
    const options = { cwd, env: { AGENT_SERVE_TOKEN: TOKEN, ...env }, stdin: "ignore", stderr: "pipe" } as const;
    const child = Bun.spawn([binary, "serve", ...args], options);
    const url = /http\S+/.exec((await LINES.decode(child.stdout).next()).value ?? "")?.[0];
    if (!url) throw new Error(`The server did not start: ${await child.stderr.text()}`);
    return new Served(url, child);
  }

  fetch(path: string, init: Omit<RequestInit, "headers"> & { headers?: Record<string, string> } = {}) {
    return fetch(this.url + path, { ...init, headers: { authorization: `Bearer ${TOKEN}`, ...init.headers } });
  }

  /** It throws unless the status is 200. */
  async post<Reply = { id: string }>(path: string, body: unknown, key?: string): Promise<Reply> {
    const headers: Record<string, string> = key ? { "idempotency-key": key } : {};
    const response = await this.fetch(path, { method: "POST", body: JSON.stringify(body), headers });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return (await response.json()) as Reply;
  }

  async open(request: object = {}): Promise<string> {
    return (await this.post("/sessions", request)).id;
  }

  send(id: string, command: object, key?: string): Promise<Record<string, unknown>> {
    return this.post(`/sessions/${id}/commands`, command, key);
  }

  /** It throws unless each event has the number after the one before. */
  async *events(id: string, after = 0, signal?: AbortSignal): AsyncGenerator<ServedEvent> {
    const headers: Record<string, string> = after > 0 ? { "last-event-id": String(after) } : {};
    const response = await this.fetch(`/sessions/${id}/events`, { headers, signal });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    for await (const message of readSse(response.body!)) {
      const event = JSON.parse(message.data) as ServedEvent;
      if (event.seq !== ++after || message.id !== String(after)) throw new RangeError(`${message.id} is not ${after}.`);
      yield event;
    }
  }

  /** The events up to and including the `count`th of a type. */
  async until(id: string, type: string, { after = 0, count = 1 } = {}): Promise<ServedEvent[]> {
    const events: ServedEvent[] = [];
    for await (const event of this.events(id, after)) {
      events.push(event);
      if (event.type === type && --count === 0) return events;
    }
    throw new Error(`The stream ended before a "${type}" event.`);
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number> {
    this.child.kill(signal);
    return this.child.exited;
  }
}
