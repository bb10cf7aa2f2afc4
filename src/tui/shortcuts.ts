/** The keys of the main screen that are not the editor's. */
import { MODES } from "../protocol/agents.ts";
import type { App } from "./app.ts";
import { mention } from "./composer.ts";
import type { Key } from "./device/keys.ts";
import { Pager } from "./dialogs/pager.ts";
import { picker } from "./dialogs/picker.ts";
import { droppedImage } from "./mentions.ts";
import { style } from "./style.ts";
import { submit } from "./submit.ts";

const DOUBLE_PRESS_MS = 1500;

export async function interrupt(app: App): Promise<void> {
  const { conversation } = app;
  const { steering, followUps } = await conversation.send({ type: "interrupt" });
  app.giveBack([...steering, ...followUps]);
  await conversation.send({ type: "stop_shell" });
}

async function openPager({ display, conversation }: App, expanded: boolean): Promise<void> {
  const { transcript } = conversation;
  if (style.plain) return transcript.repeatLastCall();
  // Keys that come while the earlier messages load are for the pager, not the draft.
  const early: Key[] = [];
  let loaded = (): void => {};
  void display.open<never>((done) => {
    loaded = done;
    return { key: (key) => void early.push(key), view: () => ({ rows: ["Loading…"] }) };
  });
  await conversation.loadEarlier().finally(loaded);
  let pager!: Pager;
  const closed = display.open<never>((done) => {
    pager = new Pager(transcript.blocks, { expanded }, done);
    pager.view(display.width, display.height);
    if (!expanded) pager.key({ name: "pageup", text: "" });
    return pager;
  });
  for (const key of early) pager.key(key);
  await closed;
}

async function searchHistory({ display, composer }: App): Promise<void> {
  const items = composer.history.entries.map((text) => ({ label: text, value: text }));
  const [text] = (await display.open(picker({ title: "Search your earlier messages", items }))) ?? [];
  if (text !== undefined) composer.fill(text);
}

async function editOutside({ display, composer, host }: App): Promise<void> {
  const { editText } = await import("./editor/external.ts");
  composer.fill(await display.lend(() => editText(composer.draft.expanded, host.env)));
}

/** `free` is on the way round only for someone who started in it. */
async function cycleMode({ conversation, host }: App): Promise<void> {
  const modes = MODES.filter((mode) => mode !== "free" || host.mode === "free");
  const mode = modes[(modes.indexOf(conversation.gauges.mode) + 1) % modes.length]!;
  conversation.gauges.mode = mode;
  await conversation.send({ type: "set_mode", mode }).finally(() => conversation.refresh());
}

const ACTIONS: Record<string, (app: App) => unknown> = {
  enter: submit,
  pageup: (app) => openPager(app, false),
  "ctrl+o": (app) => openPager(app, true),
  "ctrl+r": searchHistory,
  "ctrl+g": editOutside,
  "shift+tab": cycleMode,
  "ctrl+l": ({ display }) => display.scrollAway(),
};

export class Shortcuts {
  readonly #app: App;
  /** A key that does something if it is pressed again. */
  #armed: { name: string; hint: string; timer: Timer } | undefined;

  constructor(app: App) {
    this.#app = app;
  }

  get hint(): string | undefined {
    return this.#armed?.hint;
  }

  #disarm(): void {
    clearTimeout(this.#armed?.timer);
    this.#armed = undefined;
  }

  #arm(name: string, hint: string): void {
    const timer = setTimeout(() => this.#app.attempt(() => this.#disarm()), DOUBLE_PRESS_MS);
    this.#armed = { name, hint, timer };
  }

  /** What a key does in place of its meaning to the editor, as things stand. */
  #override({ name, text }: Key, again: boolean): (() => unknown) | undefined {
    const app = this.#app;
    const { composer, conversation } = app;
    const { running } = conversation.transcript;
    const empty = composer.draft.text === "";
    const busy = conversation.gauges.running || running.any;
    const image = name === "paste" && !composer.draft.text.startsWith("!") ? droppedImage(text) : undefined;
    if (image) return () => composer.draft.insert(mention(image));
    if (name === "ctrl+c" && !empty) return () => composer.take();
    if (name === "escape" && composer.hasMenu) return undefined;
    if ((name === "escape" || name === "ctrl+c") && busy) return () => interrupt(app);
    if (!empty) return undefined;
    if (name === "ctrl+b" && running.hasCommand) return () => conversation.send({ type: "background" });
    if (name === "ctrl+d" || (name === "ctrl+c" && again)) return app.quit;
    if (name === "ctrl+c") return () => this.#arm(name, "Press Ctrl+C again to quit");
    if (name === "escape" && again) return async () => (await import("./commands/lineage.ts")).rewind(app, "");
    if (name === "escape") return () => this.#arm(name, "Press Esc again to rewind");
    if (name === "text" && text === "?") return async () => (await import("./commands/help.ts")).keys(app);
    return undefined;
  }

  key(key: Key): void {
    const app = this.#app;
    const again = this.#armed?.name === key.name;
    this.#disarm();
    const override = this.#override(key, again);
    const action = ACTIONS[key.name];
    if (override) app.attempt(override);
    else if (!app.composer.key(key) && action) app.attempt(() => action(app));
  }
}
