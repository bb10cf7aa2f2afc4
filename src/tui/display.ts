/** Owns the terminal: hands keys to the component on top, and paints it below what has been printed. */
import type { Environment } from "../system/paths.ts";
import type { Key } from "./device/keys.ts";
import { notify } from "./device/notification.ts";
import { LiveScreen, PlainScreen, type Screen } from "./device/screen.ts";
import { Tty } from "./device/tty.ts";
import type { View } from "./layout.ts";
import { setAppearance, style } from "./style.ts";
import type { Config } from "../config/schema.ts";

const FRAME_MS = 16;
const REPLY_WAIT_MS = 150;
/** Without a key for this long, the user may be looking elsewhere. */
const AWAY_MS = 30_000;
const [SAVE_TITLE, RESTORE_TITLE] = ["\x1b[22;2t", "\x1b[23;2t"];
const ASK_BACKGROUND = "\x1b]11;?\x1b\\";
const ASK_IDENTITY = "\x1b[>c";
/** How the emulator inside VS Code, among others, answers that. */
const XTERM_JS = "0;276;0";
/** The background that each theme stands for. */
export const THEMES = { auto: undefined, dark: [16, 16, 16], light: [255, 255, 255] } as const;

export interface Component {
  view(width: number, height: number): View;
  key(key: Key): void;
  /** Takes the alternate screen. */
  readonly fullScreen?: boolean;
}

/** Makes a component that ends by calling `done`, with nothing if the user backed out. */
export type Dialog<Result> = (done: (result?: Result) => void) => Component;

type Preferences = Config["terminal"];

export class Display {
  readonly preferences: Preferences;
  /** It ignores the sequences that it does not know, as the Linux console does not. */
  readonly modern: boolean;
  readonly #ended = Promise.withResolvers<void>();
  readonly #tty: Tty;
  readonly #screen: Screen;
  readonly #env: Environment;
  readonly #components: Component[] = [];
  /** Set while the alternate screen is in use. */
  #alternate: Screen | undefined;
  #finished: string[] = [];
  #frame: Timer | undefined;
  #cursorFollowsText = false;
  #released = false;
  #title = "";
  #unfocused = false;
  #lastKey = performance.now();
  /** Settles once the terminal has said what its background is, or has had time to. */
  readonly #backgroundKnown = Promise.withResolvers<void>();

  constructor(env: Environment, preferences: Preferences) {
    const plain = preferences.plain || env.TERM === "dumb";
    const trueColor = env.COLORTERM === "truecolor" || env.COLORTERM === "24bit";
    setAppearance({ plain, color: !env.NO_COLOR, trueColor, background: THEMES[preferences.theme] });
    this.preferences = preferences;
    this.modern = !plain && env.TERM !== "linux";
    this.#env = env;
    this.#screen = plain ? new PlainScreen() : new LiveScreen();
    this.#tty = new Tty(plain, {
      key: (key) => {
        this.#lastKey = performance.now();
        if (key.name === "ctrl+z") this.suspend(0);
        else this.#components.at(-1)?.key(key);
      },
      focus: (focused) => void (this.#unfocused = !focused),
      background: (background) => setAppearance({ background }),
      identity: (attributes) => {
        this.#cursorFollowsText = attributes !== XTERM_JS;
        this.#backgroundKnown.resolve();
      },
      settled: () => this.paint(),
      resized: () => this.#onResize(),
      gone: () => this.#ended.resolve(),
    });
    process.on("uncaughtException", (error) => this.#ended.reject(error));
    process.on("unhandledRejection", (error) => this.#ended.reject(error));
    process.on("exit", () => this.close());
    this.#catchStop();
    this.#tty.take();
    if (!this.modern) this.#backgroundKnown.resolve();
    else {
      // Answers come in order, so the second says that the first is in or will not come.
      this.#tty.write((preferences.theme === "auto" ? ASK_BACKGROUND : "") + ASK_IDENTITY);
      setTimeout(this.#backgroundKnown.resolve, REPLY_WAIT_MS);
    }
  }

  get width(): number {
    return this.#tty.columns;
  }

  get height(): number {
    return this.#tty.rows;
  }

  /** What is printed stays as it is, so tinted rows should wait for this. */
  get backgroundKnown(): Promise<void> {
    return this.#backgroundKnown.promise;
  }

  /** Resolves when the terminal has gone, and rejects with an error that nothing caught. */
  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  fail(error: unknown): void {
    this.#ended.reject(error);
  }

  open<Result>(dialog: Dialog<Result>): Promise<Result | undefined> {
    const { promise, resolve } = Promise.withResolvers<Result | undefined>();
    const component = dialog((result) => {
      const index = this.#components.indexOf(component);
      if (index >= 0) this.#components.splice(index, 1);
      this.refresh();
      resolve(result);
    });
    this.#components.push(component);
    this.refresh();
    return promise;
  }

  print(rows: string[]): void {
    for (const row of rows) this.#finished.push(row);
    this.refresh();
  }

  /** Paints soon, once for however many changes. */
  refresh(): void {
    this.#frame ??= setTimeout(() => this.paint(), FRAME_MS);
  }

  paint(): void {
    clearTimeout(this.#frame);
    this.#frame = undefined;
    if (this.#released) return;
    const top = this.#components.at(-1);
    const size = { columns: this.width, rows: this.height };
    const view = top?.view(size.columns, size.rows) ?? { rows: [] };
    this.#useAlternate(top?.fullScreen ?? false);
    const finished = this.#alternate ? [] : this.#finished.splice(0);
    this.#tty.write((this.#alternate ?? this.#screen).paint(finished, view, size));
  }

  #useAlternate(wanted: boolean): void {
    if (wanted === (this.#alternate !== undefined)) return;
    this.#tty.write(wanted ? `${this.#screen.clear()}\x1b[?1049h\x1b[H` : "\x1b[?1049l");
    this.#alternate = wanted ? new LiveScreen() : undefined;
  }

  #onResize(): void {
    if (this.#released) return;
    const wipe = this.#alternate && `\x1b[H${this.#alternate.clear()}`;
    this.#tty.write(wipe ?? this.#screen.resized(this.width, this.#cursorFollowsText));
    this.paint();
  }

  /** Empties the screen by moving what is on it into the scrollback. */
  scrollAway(): void {
    if (!style.plain) this.#tty.write(`${this.#screen.clear()}${"\n".repeat(this.height - 1)}\x1b[H`);
  }

  /** Rings, and has `message` shown on the desktop if the user seems to be away. */
  alert(message: string): void {
    const away = this.#unfocused || performance.now() - this.#lastKey > AWAY_MS;
    if (this.preferences.bell) this.#tty.write("\x07");
    if (this.preferences.notify && this.modern && away)
      notify(message, this.#env, (sequence) => this.#tty.write(sequence));
  }

  /** `title` must be free of control characters. */
  setTitle(title: string): void {
    if (!this.preferences.title || !this.modern || title === this.#title) return;
    if (!this.#released) this.#tty.write(`${this.#title ? "" : SAVE_TITLE}\x1b]2;${title}\x1b\\`);
    this.#title = title;
  }

  /** Asks the terminal to fill its clipboard, which works over SSH too. */
  copy(text: string): void {
    if (!style.plain) this.#tty.write(`\x1b]52;c;${Buffer.from(text).toString("base64")}\x07`);
  }

  /** Gives the terminal back as it was found, with only the finished rows on it. */
  close(): void {
    if (this.#released) return;
    this.#released = true;
    this.#useAlternate(false);
    const finished = this.#finished.splice(0).map((row) => `${row}\r\n`);
    this.#tty.write(this.#screen.clear() + finished.join(""));
    // A terminal that keeps no titles at least loses ours.
    if (this.#title) this.#tty.write(`\x1b]2;\x1b\\${RESTORE_TITLE}`);
    this.#tty.release();
  }

  #reopen(): void {
    this.#released = false;
    this.#tty.take();
    const title = this.#title;
    this.#title = "";
    this.setTitle(title);
    this.paint();
  }

  /** Lets another program use the terminal. What is printed meanwhile waits. */
  async lend<Result>(work: () => Promise<Result>): Promise<Result> {
    this.close();
    return work().finally(() => this.#reopen());
  }

  /** The listener is written in place, or the compiler keeps all of `process`. */
  #catchStop(): void {
    process.on("SIGTSTP", () => this.suspend(process.pid));
  }

  /** Stops a process, or for 0 the whole job, and carries on when the shell continues it. */
  suspend(pid: number): void {
    const wasReleased = this.#released;
    this.close();
    process.removeAllListeners("SIGTSTP");
    process.kill(pid, "SIGTSTP");
    this.#catchStop();
    if (!wasReleased) this.#reopen();
  }
}
