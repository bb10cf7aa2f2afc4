#!/usr/bin/env bun
/** Kills servers under load, crashes their database, and checks that nothing was lost or done twice. */
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { Entry } from "../../src/protocol/entries.ts";
import { textOf } from "../../src/protocol/messages.ts";
import type { ServedEvent } from "../../src/protocol/server.ts";
import { openStoreAt } from "../../src/strand/open-store.ts";
import { readWhole } from "../../src/strand/tree.ts";
import { readText } from "../../src/system/files.ts";
import { within } from "../../src/system/time.ts";
import { call, say, startModelServer, type FixedStep } from "../model-server/server.ts";
import { TestPostgres } from "./postgres.ts";
import { Scene } from "./scene.ts";
import type { Served } from "./served.ts";

const SETTLE_MS = 120_000;

export interface ChaosOptions {
  servers: number;
  sessions: number;
  kills: number;
  /** Between kills. */
  pauseMs: number;
  restartDatabase: boolean;
}

/** Each prompt names a job, for which the model makes one call. The call writes the job's name in a ledger. */
function reply(body: string): FixedStep {
  const job = [...body.matchAll(/Do (job-\d+-\d+)\./g)].at(-1)![1]!;
  const command = `echo ${job} >> ledger; sleep 0.3`;
  const pace = { repeat: 10, delayMs: 20 };
  return body.includes(command) ? say("done ", pace) : call("bash", { command }, { text: "working ", ...pace });
}

/** One session's user, who sends each request to any server, and repeats it until one answers. */
class User {
  readonly jobs: string[] = [];
  readonly events: ServedEvent[] = [];
  id = "";
  readonly #servers: Served[];

  constructor(servers: Served[]) {
    this.#servers = servers;
  }

  async #anyServer<Result>(work: (server: Served) => Promise<Result>): Promise<Result> {
    for (const deadline = Date.now() + SETTLE_MS; ; await Bun.sleep(50)) {
      try {
        return await work(this.#servers[Math.floor(Math.random() * this.#servers.length)]!);
      } catch (error) {
        if (error instanceof RangeError || Date.now() > deadline) throw error;
      }
    }
  }

  /** Sends two prompts at a time, so that one is always queued. */
  async work(name: number, keepGoing: () => boolean): Promise<void> {
    this.id = await this.#anyServer((server) => server.open());
    do {
      const jobs = [0, 1].map((index) => `job-${name}-${this.jobs.length + index}`);
      for (const job of jobs) {
        await this.#anyServer((server) => server.send(this.id, { type: "prompt", text: `Do ${job}.` }, job));
        this.jobs.push(job);
      }
      await this.#anyServer(async (server) => {
        for await (const event of server.events(this.id, this.events.length)) {
          this.events.push(event);
          if (event.type === "result" && event.key === jobs[1]) return;
        }
        throw new Error("The stream ended.");
      });
    } while (keepGoing());
  }
}

function faultsOf({ jobs, events }: User, replayed: ServedEvent[], branch: Entry[], ledger: string[]): string[] {
  const messages = branch.flatMap((entry) => (entry.kind === "message" ? [entry.message] : []));
  const prompts = messages.filter((message) => message.role === "user" && message.source === "prompt").map(textOf);
  const results = messages.filter((message) => message.role === "tool");
  const said = messages.filter((message) => message.role === "assistant").map(textOf);
  const same = Bun.deepEquals;
  const checks = {
    "each acknowledged prompt is stored once, in order": same(
      prompts,
      jobs.map((job) => `Do ${job}.`),
    ),
    "each prompt has one result": same(
      events.flatMap((event) => (event.type === "result" ? [event.key] : [])),
      jobs,
    ),
    "each result that was shown is stored": same(
      events.flatMap((event) => (event.type === "tool_end" ? [event.output] : [])),
      results.map(({ output }) => output),
    ),
    "the text that was shown is the text that is stored":
      events.map((event) => (event.type === "text" ? event.delta : "")).join("") === said.join(""),
    "a replay equals what was watched": same(replayed, events),
    "no call ran twice": jobs.every((job) => ledger.indexOf(job) === ledger.lastIndexOf(job)),
    "each call that succeeded ran": events.every((event, index) => {
      if (event.type !== "tool_end" || !event.ok) return true;
      return ledger.includes(events.findLast((earlier, at) => at < index && earlier.type === "turn_start")!.key!);
    }),
  };
  return Object.entries(checks).flatMap(([claim, holds]) => (holds ? [] : [`${jobs[0]}: not true that ${claim}`]));
}

export async function chaos(postgres: TestPostgres, options: ChaosOptions) {
  const store = await postgres.database();
  const model = startModelServer({ respond: ({ body }) => reply(JSON.stringify(body)), retain: false });
  await using _model = { [Symbol.asyncDispose]: () => model.stop() };
  await using scene = new Scene(model.url);
  const start = (): Promise<Served> => scene.serve(["--store", store, "--mode", "free"]);
  const servers = await Promise.all(Array.from({ length: options.servers }, start));
  const users = Array.from({ length: options.sessions }, () => new User(servers));
  let raging = true;
  const working = Promise.all(users.map((user, name) => user.work(name, () => raging)));

  for (let kill = 0; kill < options.kills; kill++) {
    await within(options.pauseMs * (0.5 + Math.random()), working);
    if (options.restartDatabase && kill === options.kills >> 1) await postgres.restart();
    await servers[kill % servers.length]!.kill();
    servers[kill % servers.length] = await start();
  }
  raging = false;
  if (!(await within(SETTLE_MS, working))) throw new Error("Some prompts never had a result.");

  const ledger = readText(join(scene.project, "ledger"))?.split("\n") ?? [];
  const strands = await openStoreAt({ kind: "postgres", place: store });
  const faults: string[] = [];
  for (const user of users) {
    const replayed = await servers[0]!.until(user.id, "result", { count: user.jobs.length });
    faults.push(...faultsOf(user, replayed, (await readWhole(strands, user.id)).branch, ledger));
  }
  await strands.close();
  const events = users.flatMap((user) => user.events);
  const count = (matches: (event: ServedEvent) => boolean): number => events.filter(matches).length;
  return {
    prompts: users.flatMap(({ jobs }) => jobs).length,
    done: count((event) => event.type === "result" && event.status === "done"),
    events: events.length,
    takeovers: count((event) => event.type === "notice" && event.message.includes("carries on")),
    interruptedCalls: count((event) => event.type === "tool_end" && event.output.startsWith("Interrupted")),
    faults,
  };
}

if (import.meta.main) {
  const number = (fallback: number) => ({ type: "string", default: String(fallback) }) as const;
  const { values } = parseArgs({ options: { servers: number(3), sessions: number(24), kills: number(20) } });
  const sizes = { servers: Number(values.servers), sessions: Number(values.sessions), kills: Number(values.kills) };
  await using postgres = await TestPostgres.start();
  const report = await chaos(postgres, { ...sizes, pauseMs: 2000, restartDatabase: true });
  console.log(JSON.stringify({ ...sizes, ...report }, null, 2));
  process.exitCode = report.faults.length > 0 ? 1 : 0;
}
