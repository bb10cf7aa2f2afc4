/** Content search: this thread walks the tree while workers read and match. */
import { readFileSync } from "node:fs";
import { statsOf } from "../system/status.ts";
import { abortable } from "../system/time.ts";
import { IGNORED_HINT, MOST_FOUND, pathsIn, STOPPED_EARLY, type Searcher } from "./find.ts";
import { Pacer } from "./pacer.ts";
import { KEY_LIKE, learnKeys } from "./private-keys.ts";
import type { Scope } from "./scope.ts";
import { searchPattern } from "./search-pattern.ts";
import type { Batch, FileMatches } from "./search-worker.ts";

const BATCH_FILES = 250;
const MOST_WORKERS = 8;
/** Batches that may wait for each worker. */
const BACKLOG = 8;
const TIME_LIMIT_MS = 20_000;
const MOST_CONTEXT = 50;
const LARGEST_WITH_KEYS = 1_000_000;

interface Reply {
  found: FileMatches[];
  complete: boolean;
}

/** Starts another worker only while all are busy, so a small search has one. */
class Pool {
  readonly size = Math.min(MOST_WORKERS, navigator.hardwareConcurrency);
  readonly #lanes: { worker: Worker; waiting: PromiseWithResolvers<Reply>[] }[] = [];

  #open(): void {
    const worker = new Worker(new URL("./search-worker.ts", import.meta.url).href);
    const waiting: PromiseWithResolvers<Reply>[] = [];
    worker.onmessage = ({ data }: MessageEvent<Reply>) => waiting.shift()?.resolve(data);
    worker.onerror = ({ message }) => waiting.splice(0).forEach(({ reject }) => reject(new Error(message)));
    this.#lanes.unshift({ worker, waiting });
  }

  send(batch: Batch): Promise<Reply> {
    this.#lanes.sort((a, b) => a.waiting.length - b.waiting.length);
    if (this.#lanes[0]?.waiting.length !== 0 && this.#lanes.length < this.size) this.#open();
    const { worker, waiting } = this.#lanes[0]!;
    const reply = Promise.withResolvers<Reply>();
    // An early end leaves replies that nobody awaits.
    reply.promise.catch(() => {});
    waiting.push(reply);
    worker.postMessage(batch);
    return reply.promise;
  }

  close(): void {
    for (const { worker } of this.#lanes) worker.terminate();
  }
}

/** Replies in the order of the walk. */
async function* replies(directories: Iterable<string[]>, work: Omit<Batch, "paths">, signal: AbortSignal) {
  const [pool, pacer] = [new Pool(), new Pacer(signal)];
  const sent: Promise<Reply>[] = [];
  let paths: string[] = [];
  try {
    for (const more of directories) {
      for (const path of more) {
        if (paths.push(path) < BATCH_FILES) continue;
        sent.push(pool.send({ ...work, paths }));
        paths = [];
        if (sent.length > pool.size * BACKLOG) yield await abortable(sent.shift()!, signal);
      }
      if (pacer.due) await pacer.rest();
    }
    if (paths.length > 0) sent.push(pool.send({ ...work, paths }));
    for (const reply of sent) yield await abortable(reply, signal);
  } finally {
    pool.close();
  }
}

export async function searchFiles(typed: string, scope: Scope, context: number, searcher: Searcher): Promise<string> {
  const { workspace, permit } = searcher;
  const pattern = searchPattern(typed);
  const work = { pattern, context: Math.min(MOST_CONTEXT, Math.max(0, context)), room: MOST_FOUND };
  const timeUp = AbortSignal.timeout(TIME_LIMIT_MS);
  const signal = AbortSignal.any([searcher.signal, timeUp]);
  const remark = pattern.literal
    ? "[The pattern is no valid regular expression, so it was taken as plain text.]\n"
    : "";
  let output = "";
  try {
    for await (const { found, complete } of replies(pathsIn(scope, workspace, false), work, signal)) {
      for (const { path, rows } of found.filter((file) => permit.readable(file.path))) {
        const name = workspace.show(path);
        const suspect =
          rows.some((row) => KEY_LIKE.test(row)) && (statsOf(path)?.size ?? Infinity) <= LARGEST_WITH_KEYS;
        if (suspect) learnKeys(workspace.redactor, readFileSync(path));
        if (output && work.context > 0) output += "--\n";
        for (const row of rows) output += `${row === "--" ? "" : name}${row}\n`;
      }
      if (!complete || output.length > MOST_FOUND) return remark + output + STOPPED_EARLY;
    }
  } catch (error) {
    if (!timeUp.aborted) throw error;
    throw new Error(
      `${output}The search was stopped after ${TIME_LIMIT_MS / 1000} s. Simplify the pattern or narrow path.`,
    );
  }
  return remark + (output.slice(0, -1) || `No matches. ${IGNORED_HINT}`);
}
