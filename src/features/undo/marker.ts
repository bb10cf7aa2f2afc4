/** What a running turn leaves beside the journal, so that others can tell its changes and finish its record. */
import { closeSync, futimesSync, openSync, rmSync } from "node:fs";
import { isObject } from "../../protocol/json.ts";
import { parseJson } from "../../system/conform.ts";
import { namesIn, readSmallText, writeAtomically } from "../../system/files.ts";
import { tryLock } from "../../system/lock.ts";
import { statsOf } from "../../system/status.ts";
import type { Moment } from "./blame.ts";
import type { Head } from "./head.ts";
import type { Journal } from "./journal.ts";
import type { SavedTargets } from "./targets.ts";
import type { Overlay } from "./tree-index.ts";

export const HEARTBEAT_MS = 100;

export type Pending = Head & {
  session: string;
  /** The calls whose changes are not yet in the journal. */
  calls: (SavedTargets & { background?: boolean })[];
  /** The tree as the running commands found it: the marker's index, with these rows changed. */
  baseline?: Moment & { overlay?: Overlay; background?: boolean };
};

/** Its lock ends with the turn's process, and the lock file's time says when that was last alive. */
export class Marker {
  readonly turn: string;
  readonly #stem: string;
  #descriptor: number | undefined;
  #heartbeat: Timer | undefined;

  constructor(journal: Journal, turn: string) {
    this.turn = turn;
    this.#stem = journal.path(turn);
  }

  static all(journal: Journal): Marker[] {
    const names = namesIn(journal.directory).filter((name) => name.endsWith(".turn"));
    return names.map((name) => new Marker(journal, name.slice(0, -".turn".length)));
  }

  get lockFile(): string {
    return `${this.#stem}.turn`;
  }

  get indexFile(): string {
    return `${this.#stem}.index`;
  }

  get lastAlive(): number {
    return statsOf(this.lockFile)?.mtimeMs ?? 0;
  }

  /** False if the turn is still running. Call it while the journal is locked. */
  claim(): boolean {
    const descriptor = openSync(this.lockFile, "a", 0o600);
    if (tryLock(descriptor)) this.#descriptor = descriptor;
    else closeSync(descriptor);
    return this.#descriptor !== undefined;
  }

  read(): Pending | undefined {
    const pending = parseJson(readSmallText(`${this.#stem}.json`, Infinity));
    return isObject(pending) && Array.isArray(pending.calls) ? (pending as unknown as Pending) : undefined;
  }

  /** Where the contents are that it holds beside its index. */
  get places(): (string | undefined)[] {
    const { calls = [], baseline } = this.read() ?? {};
    const copies = calls.flatMap((call) => call.copies.map(({ version }) => version));
    return [...copies, ...(baseline?.overlay?.rows.map(([, version]) => version) ?? [])].map((version) => version?.at);
  }

  #beat(): void {
    const now = Date.now() / 1000;
    try {
      futimesSync(this.#descriptor!, now, now);
    } catch {
      // An earlier time only makes more of the turn's changes inferred.
    }
  }

  write(pending: Pending): void {
    if (pending.calls.length === 0 && !pending.baseline) {
      this.#stopBeating();
      return rmSync(`${this.#stem}.json`, { force: true });
    }
    writeAtomically(`${this.#stem}.json`, JSON.stringify(pending));
    this.#beat();
    this.#heartbeat ??= setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
  }

  #stopBeating(): void {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }

  /** Leaves what is pending for whoever comes next. */
  release(): void {
    if (this.#heartbeat) this.#beat();
    this.#stopBeating();
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  remove(): void {
    for (const path of [`${this.#stem}.json`, this.indexFile, this.lockFile]) rmSync(path, { force: true });
    this.release();
  }
}
