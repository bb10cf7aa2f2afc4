/** Searches batches of files, on a thread that can be stopped whatever the expression does. */
import { closeSync, openSync, readSync } from "node:fs";
import { errorCode } from "../system/files.ts";
import { countLines, lineEnd, lineStart } from "../system/lines.ts";
import type { SearchPattern } from "./search-pattern.ts";
import { decodeText, encodingOf, isBinary } from "./text-file.ts";

export interface Batch {
  pattern: SearchPattern;
  context: number;
  paths: string[];
  /** Characters to collect at most. */
  room: number;
}

/** Rows are `:LINE:text` for a match and `-LINE-text` beside one, to follow the path; `--` parts two groups. */
export interface FileMatches {
  path: string;
  rows: string[];
}

declare const self: Worker;

const FIRST_BLOCK_BYTES = 1 << 20;
/** A longer line is searched in pieces. */
const LARGEST_BLOCK_BYTES = 1 << 26;
const LONGEST_SHOWN = 400;
const LINE_FEED = 10;

let buffer = Buffer.allocUnsafe(FIRST_BLOCK_BYTES);

/** The part of a long line around `at`. It is cut between words, so that no half of a secret escapes redaction. */
function shown(line: string, at: number): string {
  if (line.length <= LONGEST_SHOWN) return line;
  const start = Math.max(0, at - LONGEST_SHOWN / 4);
  const end = start + LONGEST_SHOWN;
  const before = line.slice(start, at);
  const after = line.slice(at, end);
  const from = start > 0 ? `…${before.replace(/^[\w+/=.-]+/, "")}` : before;
  const to = end < line.length ? `${after.replace(/[\w+/=.-]+$/, "") || after.slice(0, 20)}…` : after;
  return `${from}${to} [column ${at + 1} of ${line.length}]`.toWellFormed();
}

class Search {
  rows: string[] = [];
  room: number;
  readonly #context: number;
  readonly #needle: Buffer | undefined;
  readonly #anywhere: RegExp;
  /** Confirms a match within its line, unless the pattern asks for line feeds. */
  readonly #inLine: RegExp | undefined;
  /** The last line shown, and the last that is owed as context. */
  #shownTo = 0;
  #owedTo = 0;

  constructor({ pattern: { source, flags, needle }, context, room }: Batch) {
    this.room = room;
    this.#context = context;
    this.#needle = needle ? Buffer.from(needle) : undefined;
    this.#anywhere = new RegExp(source, `${flags}g`);
    this.#inLine = /(?<!\\)\\n/.test(source.replace(/\[\^.*?\]/g, "")) ? undefined : new RegExp(source, flags);
  }

  #add(number: number, line: string, at?: number): void {
    if (this.#context > 0 && this.#shownTo > 0 && number > this.#shownTo + 1) this.rows.push("--");
    const mark = at === undefined ? "-" : ":";
    const row = `${mark}${number}${mark}${shown(line.replace(/\r$/, ""), at ?? 0)}`;
    this.rows.push(row);
    this.room -= row.length + 40;
    this.#shownTo = number;
  }

  /** Shows the lines that are owed, from `start`, which is line `number`, up to `end`. */
  #addOwed(text: string, start: number, number: number, end: number): void {
    for (let at = start; at < end && number <= this.#owedTo; at = lineEnd(text, at) + 1) {
      this.#add(number++, text.slice(at, lineEnd(text, at)));
    }
  }

  /** Searches whole lines, of which the first is line `number`. */
  #searchText(text: string, number: number): void {
    // `number` is that of the line at `reached`.
    let reached = 0;
    this.#anywhere.lastIndex = 0;
    for (let match = this.#anywhere.exec(text); match && this.room > 0; match = this.#anywhere.exec(text)) {
      const [start, end] = [lineStart(text, match.index), lineEnd(text, match.index)];
      if (start === text.length) break;
      this.#anywhere.lastIndex = end + 1;
      const line = text.slice(start, end);
      const at = this.#inLine ? line.replace(/\r$/, "").search(this.#inLine) : match.index - start;
      if (at < 0) continue;
      this.#addOwed(text, reached, number, start);
      number += countLines(text, reached, start);
      let [from, first] = [start, number];
      for (; from > 0 && first > Math.max(this.#shownTo + 1, number - this.#context); first--) {
        from = lineStart(text, from - 1);
      }
      this.#owedTo = number;
      this.#addOwed(text, from, first, start);
      this.#add(number, line, at);
      this.#owedTo = number + this.#context + countLines(this.#inLine ? "" : match[0]);
      [reached, number] = [end + 1, number + 1];
    }
    this.#addOwed(text, reached, number, text.length);
  }

  searchFile(descriptor: number): void {
    [this.rows, this.#shownTo, this.#owedTo] = [[], 0, 0];
    for (let [position, number] = [0, 1]; this.room > 0;) {
      const length = readSync(descriptor, buffer, 0, buffer.length, position);
      let block = buffer.subarray(0, length);
      if (position === 0 && isBinary(block)) return;
      const wide = position === 0 && encodingOf(block) !== "utf-8";
      const last = length < buffer.length;
      const whole = last || wide ? 0 : block.lastIndexOf(LINE_FEED) + 1;
      if (!last && whole === 0 && length < LARGEST_BLOCK_BYTES) {
        buffer = Buffer.allocUnsafe(length * 4);
        continue;
      }
      if (whole > 0) block = block.subarray(0, whole);
      if (wide || !this.#needle || this.#owedTo >= number || block.includes(this.#needle)) {
        this.#searchText(position === 0 ? decodeText(block) : block.toString(), number);
      }
      if (last || wide) return;
      for (let at = block.indexOf(LINE_FEED); at >= 0; at = block.indexOf(LINE_FEED, at + 1)) number++;
      position += block.length;
    }
  }
}

self.onmessage = ({ data: batch }: MessageEvent<Batch>) => {
  const search = new Search(batch);
  const found: FileMatches[] = [];
  for (const path of batch.paths) {
    let descriptor: number | undefined;
    try {
      search.searchFile((descriptor = openSync(path, "r")));
      if (search.rows.length > 0) found.push({ path, rows: search.rows });
    } catch (error) {
      // A file may be gone by now, or closed to us.
      if (!errorCode(error)) throw error;
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }
  postMessage({ found, complete: search.room > 0 });
};
