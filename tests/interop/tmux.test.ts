import { describe, expect, test } from "bun:test";
import { say } from "../../tools/model-server/server.ts";
import { BINARY, Box, until } from "../support/box.ts";
import { lacking } from "../support/needs.ts";

/** The UI in a tmux server of its own, at 80 by 24. */
async function inTmux(box: Box) {
  box.write("~/tmux.conf", "set -g status off\nset -g history-limit 5000\nset -s extended-keys on\n");
  const tmux = (command: string) => box.sh(`tmux -u -S ${box.root}/tmux -f ~/tmux.conf ${command}`);
  tmux(`new-session -d -x 80 -y 24 '${BINARY} --set terminal.theme=dark'`);
  box.defer(() => tmux("kill-server"));
  const text = () => tmux("capture-pane -p -J -S -").replace(/ +$/gm, "");
  const sees = (wanted: string) => until(() => text().includes(wanted));
  await sees("Ask anything");
  return { tmux, text, sees, count: (needle: string) => text().split(needle).length - 1 };
}

describe.skipIf(lacking("tmux", Bun.which("tmux")))("in tmux", () => {
  test("500 streamed lines reach the history once while the user is scrolled up", async () => {
    await using box = new Box();
    const lines = Array.from({ length: 500 }, (_, n) => `line ${n}.`);
    const deltas = (part: string[]) => part.map((line) => `${line}\n`);
    const scrolled = Promise.withResolvers<void>();
    box.script(say(deltas(lines.slice(0, 100))), async () => {
      await scrolled.promise;
      return say(deltas(lines.slice(100)), { delayMs: 0.2 });
    });
    const { tmux, text, sees, count } = await inTmux(box);
    tmux("send-keys one Enter");
    await sees("line 99.");
    tmux("send-keys +two Enter");
    await sees("two");
    tmux("copy-mode -u");
    const position = () => tmux("display -p '#{pane_in_mode} #{scroll_position} #{copy_cursor_line}'");
    const before = position();
    scrolled.resolve();
    await until(() => text().includes("line 499.") && text().includes("Ask anything"));

    expect(position()).toBe(before);
    expect(text().match(/^line \d+\.$/gm)).toEqual(lines);
    expect(count("Ask anything")).toBe(1);
  });

  test("a paste is one draft, and Shift+Enter breaks the line", async () => {
    await using box = new Box();
    const lines = Array.from({ length: 200 }, (_, n) => `pasted ${n}`).join("\n");
    box.write("paste.txt", lines);
    const { tmux, sees } = await inTmux(box);
    tmux("load-buffer paste.txt \\; paste-buffer -p \\; send-keys S-Enter more");
    await sees("[Pasted #1, 200 lines]\n  more");
    expect(box.model.requests()).toEqual([]);
    tmux("send-keys Enter");
    await sees("Done.");
    expect(box.model.requests()[0]!.body).toContain(JSON.stringify(`${lines}\nmore`));
  });

  test("shrinking to ten columns and growing back neither repeats nor erases anything", async () => {
    await using box = new Box();
    box.script(say(`FIRST 漢字漢字漢字 ${"long ".repeat(40)}\n\nLAST`));
    const { tmux, sees, count } = await inTmux(box);
    tmux("send-keys go Enter");
    await sees("LAST");
    tmux("send-keys 'DRAFT 漢字 is still here'");
    await sees("still here");
    tmux("resize-window -x 10");
    await sees("\n  here");
    tmux("resize-window -x 80");
    await sees("› DRAFT 漢字 is still here");
    expect(["FIRST", "LAST", "DRAFT", "accept-edits"].map(count)).toEqual([1, 1, 1, 1]);
  });
});
