#!/usr/bin/env bun
/** Streams a reply in many sessions of one server at once, each with a watcher. It needs Linux. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { within } from "../../src/system/time.ts";
import { TestPostgres } from "./postgres.ts";
import { Scene } from "./scene.ts";
import type { Served } from "./served.ts";

// Bun would queue the watchers past the 256th.
if (!process.env.BUN_CONFIG_MAX_HTTP_REQUESTS) {
  process.execve!(process.execPath, process.argv, { ...process.env, BUN_CONFIG_MAX_HTTP_REQUESTS: "65535" });
}

const number = (fallback: number) => ({ type: "string", default: String(fallback) }) as const;
const { values } = parseArgs({
  options: {
    sessions: number(500),
    seconds: number(20),
    rate: number(20),
    store: { type: "string", default: "jsonl" },
  },
});
const [sessions, seconds, rate] = [Number(values.sessions), Number(values.seconds), Number(values.rate)];

/** Replies begin once every session has asked. Each delta is the time at which it was sent. */
function startModel() {
  const everyone = Promise.withResolvers<void>();
  const event = (type: string, fields = {}): string =>
    `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  let asked = 0;
  async function* reply(): AsyncGenerator<string> {
    yield event("message_start", { message: { usage: { input_tokens: 1 } } });
    yield event("content_block_start", { index: 0, content_block: { type: "text", text: "" } });
    if (++asked === sessions) everyone.resolve();
    await everyone.promise;
    const start = performance.now() + (Math.random() * 1000) / rate;
    for (let sent = 0; sent < seconds * rate; sent++) {
      await Bun.sleep(start + (sent * 1000) / rate - performance.now());
      const delta = { type: "text_delta", text: `${performance.now().toFixed(1)} ` };
      yield event("content_block_delta", { index: 0, delta });
    }
    yield event("content_block_stop", { index: 0 });
    yield event("message_delta", { delta: { stop_reason: "end_turn" }, usage: { output_tokens: 1 } });
    yield event("message_stop");
  }
  const headers = { "content-type": "text/event-stream" };
  const fetch = (): Response => new Response(reply(), { headers });
  return { server: Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch }), streaming: everyone.promise };
}

const latencies: number[] = [];
let events = 0;

async function converse(server: Served, id: string): Promise<void> {
  let partial = "";
  for await (const event of server.events(id)) {
    events++;
    if (event.type === "session") await server.send(id, { type: "prompt", text: "Count." });
    if (event.type === "result" && event.error) throw new Error(event.error.message);
    if (event.type === "result") return;
    if (event.type !== "text") continue;
    const stamps = (partial + event.delta).split(" ");
    partial = stamps.pop()!;
    for (const stamp of stamps) latencies.push(performance.now() - Number(stamp));
  }
}

const model = startModel();
using _server = model.server;
await using scene = new Scene(model.server.url.origin);
await using postgres = values.store === "postgres" ? await TestPostgres.start() : undefined;
const store =
  (await postgres?.database()) ?? `${values.store === "sqlite" ? "sqlite:" : ""}${join(scene.root, "store")}`;
const server = await scene.serve(["--store", store]);
const ids: string[] = [];
while (ids.length < sessions) ids.push(await server.open());

const finished = Promise.all(ids.map((id) => converse(server, id)));
if (
  !(await within(
    120_000,
    Promise.race([model.streaming, finished]).then(() => true),
  ))
) {
  throw new Error("Not every session reached the model.");
}
const [began, earlierEvents] = [performance.now(), events];
if (!(await within(seconds * 1000 + 120_000, finished))) throw new Error("Not every turn ended.");
const elapsed = (performance.now() - began) / 1000;
if (latencies.length !== sessions * seconds * rate) throw new Error("Some deltas never arrived.");

latencies.sort((a, b) => a - b);
const percentile = (share: number): number => Number(latencies[Math.floor(latencies.length * share)]!.toFixed(1));
const peakKb = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, "utf8"))![1];
const cpu = /^process_cpu_seconds_total (.*)/m.exec(await (await server.fetch("/metrics")).text())![1];
const report = {
  deltasPerSecond: Math.round(latencies.length / elapsed),
  eventsPerSecond: Math.round((events - earlierEvents) / elapsed),
  p50Ms: percentile(0.5),
  p99Ms: percentile(0.99),
  peakRssMb: Math.round((Number(peakKb) * 1024) / 1e6),
  serverCpuSeconds: Number(Number(cpu).toFixed(1)),
};
console.log(JSON.stringify({ store: values.store, sessions, ...report }));
