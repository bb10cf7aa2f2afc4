import type { SettingsRequest } from "../config/settings.ts";
import type { CommandOf } from "../protocol/commands.ts";
import type { Event, EventBody, EventOf, Queues } from "../protocol/events.ts";
import { AgentError, toFailure } from "../protocol/failure.ts";
import { noUsage } from "../protocol/messages.ts";
import type { OpenedSession } from "../protocol/server.ts";
import type { Feature } from "../runtime/feature.ts";
import { openSession } from "../runtime/open.ts";
import type { Session } from "../runtime/session.ts";
import { hasStrand } from "../strand/copy.ts";
import { replay } from "../strand/replay.ts";
import type { Database } from "../strand/sql/database.ts";
import type { Lease } from "../strand/sql/leases.ts";
import type { Store } from "../strand/store.ts";
import { missingEvents } from "./catch-up.ts";
import { CommandTaker, promptDone, type CommandQueue, type OpenCommand, type Routed } from "./command-queue.ts";
import { JournalWriter, readEnd, type Batch, type JournalEnd } from "./journal.ts";
import type { Metrics } from "./metrics.ts";
import { sessionSettings, type SessionOptions } from "./session-options.ts";

/** A turn that keeps killing its server must not take down one after another. */
const MOST_RECOVERIES = 5;
const CARRY_ON =
  "The server stopped during this turn, and another has taken over. Carry on from where you were. " +
  "A call that is marked as interrupted may have run: check before repeating it.";
const SET_RUNNING = "UPDATE agent_sessions SET running = $3 WHERE id = $1 AND token = $2";
const SET_OPTIONS = "UPDATE agent_sessions SET options = $3 WHERE id = $1 AND token = $2 RETURNING id";

/** Being retryable sets it apart from an interruption that the user asked for. */
const serverStopped = (): AgentError => new AgentError("interrupted", "The server stopped.", { retryable: true });
const wasCutShort = (event: EventBody): boolean =>
  event.type === "result" && event.error?.code === "interrupted" && event.error.retryable;

/** Lets a turn be carried on through the usual path, with a note in place of a prompt. */
const carryingOn = (): Feature => ({
  prepare(_turn, command, message) {
    if (command.text === CARRY_ON) message.source = "system";
  },
});

export interface Surroundings {
  request: SettingsRequest;
  store: Store;
  database: Database;
  queue: CommandQueue;
  metrics: Metrics;
  stored(id: string, batch: Batch): void;
  replied(id: string): void;
  report(id: string, error: unknown): void;
}

/** A session that this server owns: it takes the session's commands and journals its events. */
export class Hosted {
  readonly id: string;
  /** Resolves once the session is closed and its lease is released. */
  readonly unloaded: Promise<void>;
  lastUsed = Date.now();
  /** Set once it is to be unloaded. It starts no more turns. */
  leaving = false;
  readonly #around: Surroundings;
  readonly #session: Session;
  readonly #lease: Lease;
  readonly #journal: JournalWriter;
  readonly #commands: CommandTaker;
  readonly #options: SessionOptions;
  readonly #unloaded = Promise.withResolvers<void>();
  #settings: { model: string; mode: string };
  /** The turn that watchers have seen begin, with the key of its prompt. */
  #turn: { key: string | undefined } | undefined;
  #queued: OpenCommand[] = [];
  #executing = 0;
  #steps: Promise<unknown> = Promise.resolve();
  #closing = false;

  private constructor(around: Surroundings, lease: Lease, options: SessionOptions, session: Session, seq: number) {
    this.id = session.strand.id;
    this.unloaded = this.#unloaded.promise;
    this.#around = around;
    this.#session = session;
    this.#lease = lease;
    this.#options = options;
    this.#commands = new CommandTaker(lease);
    this.#settings = { model: session.selector ?? "", mode: session.mode };
    this.#journal = new JournalWriter(lease, seq, {
      stored: (batch) => around.stored(this.id, batch),
      failed: (error) => this.#fail(error),
    });
  }

  static async load(around: Surroundings, id: string, lease: Lease, options: SessionOptions): Promise<Hosted> {
    const { store, database } = around;
    const [end, saved] = await Promise.all([readEnd(database, id), hasStrand(store, id)]);
    const session = await openSession(sessionSettings(around.request, options), {
      ...(saved ? { resume: id } : { id }),
      store,
      interactive: options.interactive ?? true,
      spec: { prompt: options.spec?.prompt, tools: options.spec?.tools, mode: options.spec?.mode },
      features: [carryingOn],
    });
    const hosted = new Hosted(around, lease, options, session, end.seq);
    try {
      await lease.write([SET_OPTIONS, JSON.stringify(options)]);
      await hosted.#takeOver(end);
    } catch (error) {
      await hosted.abandon();
      throw error;
    }
    void hosted.takeCommands();
    return hosted;
  }

  get running(): boolean {
    return this.#session.turns.current !== undefined;
  }

  get idle(): boolean {
    return !this.running && this.#executing === 0 && this.#queued.length === 0;
  }

  get closing(): boolean {
    return this.#closing;
  }

  /** Shows what the journal lacks, and deals with whatever the last owner left unfinished. */
  async #takeOver({ tip, unsettled }: JournalEnd): Promise<void> {
    const { strand } = this.#session;
    const started = await this.#commands.list("started");
    const prompt = started.find((command) => command.prompt !== null);
    const error = toFailure(new AgentError("interrupted", "The server stopped. The command may or may not have run."));
    for (const { key } of started) if (key !== prompt?.key) await this.#around.queue.finish(this.id, key, { error });
    const command = prompt && ((await this.#commands.recover(prompt)) as CommandOf<"prompt"> | undefined);
    const entries = strand.tip > tip ? (await strand.history()).filter((entry) => entry.id > tip) : [];

    this.#session.subscribe((event) => this.#record(event));
    if (unsettled.some(({ type }) => type === "turn_start")) this.#turn = { key: prompt?.key };
    else if (prompt) this.#beginTurn(prompt.key);
    const missing = missingEvents(replay(entries), unsettled).filter((event) => !wasCutShort(event));
    for (const event of missing) {
      void (event.type === "result" ? this.#endTurn(event) : this.#journal.add(event));
    }
    if (!this.#turn) return this.#journal.settle(strand.tip);

    const recorded = entries.some((entry) => entry.kind === "message" && entry.id > (prompt?.tip ?? 0));
    // A slash command can act without recording a message, so there is no telling whether it has run.
    const again = command && prompt.recoveries < MOST_RECOVERIES;
    if (again && !recorded && !command.text.trimStart().startsWith("/")) void this.#session.turns.prompt(command);
    else if (again && recorded && this.#around.database.shared) {
      this.#around.metrics.takeovers++;
      this.#session.notice("The server that ran this turn stopped. Another carries on.", "info");
      void this.#session.turns.prompt({ text: CARRY_ON, schema: command.schema });
    } else {
      const result = { text: "", usage: noUsage(), files: [], denied: [], error: toFailure(serverStopped()) };
      this.#endTurn({ type: "result", status: "interrupted", ...result });
      this.#journal.settle(strand.tip);
    }
  }

  #beginTurn(key?: string): void {
    this.#turn = { key };
    void this.#journal.add({ type: "turn_start", key });
    this.#journal.alongside([SET_RUNNING, 1]);
  }

  #endTurn(result: EventBody & { type: "result" }): void {
    const key = this.#turn?.key;
    this.#turn = undefined;
    void this.#journal.add({ ...result, key });
    this.#journal.alongside([SET_RUNNING, 0]);
    if (key !== undefined) this.#journal.alongside(promptDone(key));
  }

  #record(event: Event): Promise<void> | undefined {
    if (event.agent !== undefined) return this.#journal.add(event);
    if (event.type === "turn_start") {
      if (!this.#turn) this.#beginTurn();
    } else if (event.type === "result") {
      this.#endTurn(event);
      this.#journal.settle(this.#session.strand.tip);
      this.#around.metrics.turns[event.status]++;
      void this.takeCommands();
    } else if (event.type === "settings") this.#rememberSettings(event);
    else if (event.type === "queues") return this.#journal.add(this.#withQueued(event));
    else if (event.type !== "session" || this.#journal.seq === 0) return this.#journal.add(event);
    return undefined;
  }

  /** The strand remembers these too, but not before its first prompt, and the server's flags would outrank it. */
  #rememberSettings(event: EventOf<"settings">): void {
    const options = this.#options;
    for (const key of ["model", "mode"] as const) {
      if (event[key] === this.#settings[key]) continue;
      options.chosen = { ...options.chosen, [key]: event[key] };
      delete options.config?.[key];
    }
    this.#settings = event;
    void this.#journal.add(event);
    this.#journal.alongside([SET_OPTIONS, JSON.stringify(options)]);
  }

  #withQueued<Shown extends Queues>(queues: Shown): Shown {
    return { ...queues, followUps: this.#queued.map(({ prompt }) => JSON.parse(prompt!) as string) };
  }

  #setQueued(queued: OpenCommand[]): void {
    if (Bun.deepEquals(queued, this.#queued)) return;
    this.#queued = queued;
    void this.#journal.add(this.#withQueued({ type: "queues", ...this.#session.turns.queues }));
  }

  /** Work on the queue happens one step at a time. */
  #inOrder<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.#steps.then(step);
    this.#steps = result.catch((error: unknown) => this.#fail(error));
    return result;
  }

  /** Runs the commands that wait in the database, and the next prompt if no turn is running. */
  async takeCommands(): Promise<void> {
    this.lastUsed = Date.now();
    await this.#inOrder(() => this.#takeWaiting()).catch(() => {});
  }

  async #takeWaiting(): Promise<void> {
    if (this.#closing) return;
    const queued: OpenCommand[] = [];
    for (const waiting of await this.#commands.list("waiting")) {
      if (waiting.prompt === null) await this.#startCommand(waiting.key);
      else if (queued.length > 0 || !(await this.#startPrompt(waiting.key))) queued.push(waiting);
    }
    this.#setQueued(queued);
    if (this.leaving && !this.running) void this.#close();
  }

  async #startPrompt(key: string): Promise<boolean> {
    const blocked = (): boolean => this.running || this.leaving;
    if (blocked()) return false;
    // The last turn's end is stored first, so that two prompts are never both found started.
    await this.#journal.flushed();
    const command = await this.#commands.take(key, this.#session.strand.tip);
    if (!command) return true;
    if (blocked()) return this.#commands.putBack(key).then(() => false);
    this.#beginTurn(key);
    void this.#session.turns.prompt(command as CommandOf<"prompt">);
    return true;
  }

  async #startCommand(key: string): Promise<void> {
    const command = await this.#commands.take(key, 0);
    if (!command) return;
    const finish = async (): Promise<void> => {
      const outcome = await this.execute(command).then(
        (value) => ({ value }),
        (error: unknown) => ({ error: toFailure(error) }),
      );
      await this.#around.queue.finish(this.id, key, outcome);
      this.#around.replied(this.id);
    };
    finish().catch((error: unknown) => this.#fail(error));
  }

  /** Any command but a prompt, which always goes through the queue. */
  async execute(command: Routed): Promise<unknown> {
    this.lastUsed = Date.now();
    this.#executing++;
    try {
      const value = await this.#execute(command);
      await this.#journal.flushed();
      return value;
    } finally {
      this.#executing--;
    }
  }

  async #execute(command: Routed): Promise<unknown> {
    const session = this.#session;
    if (command.type === "describe") {
      const { selector: model = "", mode, settings } = session;
      return { id: this.id, model, mode, cwd: settings.cwd, seq: this.#journal.seq } satisfies OpenedSession;
    }
    if (command.type === "unload") {
      if (this.running || this.#queued.length > 0) {
        throw new AgentError("busy", "A turn is running in this session.", { retryable: true });
      }
      return this.unload().then(() => null);
    }
    if (command.type === "status") return this.#withQueued(await session.send(command));
    if (command.type === "interrupt") return this.takeCommands().then(() => this.#inOrder(() => this.#interrupt()));
    if (command.type !== "steer" || this.running) return session.send(command);
    await this.#around.queue.add(this.id, crypto.randomUUID(), { ...command, type: "prompt" });
    await this.takeCommands();
    return { queued: false };
  }

  async #interrupt(): Promise<Queues> {
    await this.#commands.drop(this.#queued.map(({ key }) => key));
    const queues = this.#withQueued(this.#session.turns.interrupt());
    this.#setQueued([]);
    return queues;
  }

  /** Lets the running turn finish. Queued prompts are left for the next owner. */
  unload(): Promise<void> {
    this.leaving = true;
    void this.takeCommands();
    return this.unloaded;
  }

  /** Ends the running turn now. Where there are other servers, watchers see it go on there instead of end. */
  cutShort(): Promise<void> {
    if (this.#around.database.shared) return this.abandon();
    this.#session.turns.current?.abort(serverStopped());
    return this.unload();
  }

  /** Stops without a word, as a crash would. */
  abandon(): Promise<void> {
    this.#journal.stop();
    this.#session.turns.current?.abort(serverStopped());
    void this.#close();
    return this.unloaded;
  }

  #fail(error: unknown): void {
    if (!this.#closing) this.#around.report(this.id, error);
    void this.abandon();
  }

  async #close(): Promise<void> {
    if (this.#closing) return;
    this.#closing = this.leaving = true;
    const report = (error: unknown): void => this.#around.report(this.id, error);
    await this.#session.close().catch(report);
    await this.#journal.flushed();
    await this.#lease.release().catch(report);
    this.#unloaded.resolve();
  }
}
