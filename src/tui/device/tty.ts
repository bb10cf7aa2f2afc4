/** The terminal device: its modes, its size, and the bytes in and out. */
import { KeyDecoder, type InputHandler } from "./keys.ts";

/** Bracketed paste, then both ways to ask for Shift+Enter. A terminal ignores what it does not know. */
const MODES_ON = "\x1b[?2004h\x1b[>5u\x1b[>4;2m";
const MODES_OFF = "\x1b[>4m\x1b[<u\x1b[?2004l\x1b[0m\x1b[?25h";
/** How long to wait for the rest. A lone Escape is a key, so that wait is short. */
const PATIENCE_MS = { escape: 30, sequence: 500, paste: 5000 };

export interface TtyHandler extends InputHandler {
  /** After each batch of keys. */
  settled(): void;
  resized(): void;
  gone(): void;
}

export function hasTerminal(): boolean {
  return Boolean(process.stdin.isTTY && process.stdout.isTTY);
}

export class Tty {
  readonly #plain: boolean;
  readonly #handler: TtyHandler;
  readonly #keys: KeyDecoder;
  readonly #utf8 = new TextDecoder();
  #patience: Timer | undefined;
  #taken = false;

  constructor(plain: boolean, handler: TtyHandler) {
    this.#plain = plain;
    this.#handler = handler;
    this.#keys = new KeyDecoder(handler);
    process.stdin.on("data", (bytes: Uint8Array) => this.#read(this.#utf8.decode(bytes, { stream: true })));
    process.stdin.on("end", () => handler.gone());
    process.stdin.on("error", () => handler.gone());
    process.stdout.on("error", () => handler.gone());
    process.stdout.on("resize", () => handler.resized());
  }

  get columns(): number {
    return process.stdout.columns || 80;
  }

  get rows(): number {
    return process.stdout.rows || 24;
  }

  write(text: string): void {
    if (text) process.stdout.write(text);
  }

  take(): void {
    this.#taken = true;
    process.stdin.setRawMode(true).resume();
    if (!this.#plain) this.write(MODES_ON);
  }

  /** Puts back everything that `take` changed. */
  release(): void {
    if (!this.#taken) return;
    this.#taken = false;
    if (!this.#plain) this.write(MODES_OFF);
    process.stdin.setRawMode(false).pause();
  }

  #read(text: string): void {
    clearTimeout(this.#patience);
    // Without bracketed paste, only a line break in the middle of a burst tells a paste from typing.
    const unmarkedPaste = this.#plain && /\r[^]/.test(text) && !text.includes("\x1b");
    this.#keys.push(unmarkedPaste ? `\x1b[200~${text}\x1b[201~` : text);
    this.#handler.settled();
    const { awaits } = this.#keys;
    if (!awaits) return;
    this.#patience = setTimeout(() => {
      this.#keys.flush();
      this.#handler.settled();
    }, PATIENCE_MS[awaits]);
  }
}
