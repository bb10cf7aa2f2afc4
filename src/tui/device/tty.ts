/** The terminal device: its modes, its size, and the bytes in and out. */
import { writeSync } from "node:fs";
import { errorCode } from "../../system/files.ts";
import { KeyDecoder, type InputHandler } from "./keys.ts";

/** Bracketed paste and focus reports, then both ways to ask for Shift+Enter. A terminal ignores what it does not know. */
const MODES_ON = "\x1b[?2004h\x1b[?1004h\x1b[>5u\x1b[>4;2m";
const MODES_OFF = "\x1b[>4m\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[0m\x1b[?25h";
/** How long to wait for the rest. A lone Escape is a key, so that wait is short. */
const INPUT_TIMEOUT_MS = { escape: 30, sequence: 500, paste: 5000 };

interface TtyBinding {
  isTTY(descriptor: number): boolean;
  TTY: new (descriptor: number) => { setRawMode(mode: number): unknown; getWindowSize(size: number[]): unknown };
}

/** What `node:tty` is built on. Its streams would cost memory, time before the first frame, and size. */
const binding = (process as unknown as { binding(name: "tty_wrap"): TtyBinding }).binding("tty_wrap");

export interface TtyHandler extends InputHandler {
  /** After each batch of keys. */
  settled(): void;
  resized(): void;
  gone(): void;
}

export const isTerminal = (descriptor: number): boolean => binding.isTTY(descriptor);

export function hasTerminal(): boolean {
  return isTerminal(0) && isTerminal(1);
}

export class Tty {
  columns = 0;
  rows = 0;
  readonly #input = new binding.TTY(0);
  readonly #output = new binding.TTY(1);
  readonly #plain: boolean;
  readonly #handler: TtyHandler;
  readonly #keys: KeyDecoder;
  #inputTimer: Timer | undefined;
  /** Set while the terminal is ours. */
  #reader: { cancel(): Promise<void> } | undefined;

  constructor(plain: boolean, handler: TtyHandler) {
    this.#plain = plain;
    this.#handler = handler;
    this.#keys = new KeyDecoder(handler);
    process.on("SIGWINCH", () => this.#measure() && handler.resized());
  }

  /** True if the size has changed. */
  #measure(): boolean {
    const size = [0, 0];
    this.#output.getWindowSize(size);
    const [columns, rows] = [size[0] || 80, size[1] || 24];
    const changed = columns !== this.columns || rows !== this.rows;
    [this.columns, this.rows] = [columns, rows];
    return changed;
  }

  write(text: string): void {
    for (let bytes = Buffer.from(text); bytes.length > 0;) {
      try {
        bytes = bytes.subarray(writeSync(1, bytes));
      } catch (error) {
        if (errorCode(error) !== "EAGAIN") return this.#handler.gone();
        Bun.sleepSync(1);
      }
    }
  }

  take(): void {
    this.#measure();
    this.#input.setRawMode(1);
    if (!this.#plain) this.write(MODES_ON);
    void this.#listen();
  }

  /** Puts back everything that `take` changed, and stops reading, so that another program gets the keys. */
  release(): void {
    void this.#reader?.cancel().catch(() => {});
    this.#reader = undefined;
    if (!this.#plain) this.write(MODES_OFF);
    this.#input.setRawMode(0);
  }

  async #listen(): Promise<void> {
    const reader = Bun.file(0).stream().getReader();
    const utf8 = new TextDecoder();
    this.#reader = reader;
    while (this.#reader === reader) {
      const bytes = (await reader.read().catch(() => undefined))?.value;
      if (bytes) this.#read(utf8.decode(bytes, { stream: true }));
      else if (this.#reader === reader) return this.#handler.gone();
    }
  }

  #read(text: string): void {
    clearTimeout(this.#inputTimer);
    // Without bracketed paste, only a line break in the middle of a burst tells a paste from typing.
    const unmarkedPaste = this.#plain && /\r[^]/.test(text) && !text.includes("\x1b");
    this.#keys.push(unmarkedPaste ? `\x1b[200~${text}\x1b[201~` : text);
    this.#handler.settled();
    const { awaits } = this.#keys;
    if (!awaits) return;
    this.#inputTimer = setTimeout(() => {
      this.#keys.flush();
      this.#handler.settled();
    }, INPUT_TIMEOUT_MS[awaits]);
  }
}
