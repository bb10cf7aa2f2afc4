import { Terminal } from "@xterm/headless";
import { expect, test } from "bun:test";
import { LiveScreen } from "../../src/tui/device/screen.ts";
import { Random } from "../support/random.ts";

test("after any run of frames, the terminal holds the finished rows and then the live ones", async () => {
  const size = { columns: 12, rows: 6 };
  for (let seed = 0; seed < 60; seed++) {
    const random = new Random(seed);
    const emulator = new Terminal({ cols: size.columns, rows: size.rows, allowProposedApi: true });
    const screen = new LiveScreen();
    const some = (most: number) =>
      Array.from({ length: random.below(most) }, () => random.pick(["", "a", "漢字", "twelve-chars"]));
    const finished: string[] = [];
    let rows: string[] = [];
    let output = "";
    for (let frame = 0; frame < 20; frame++) {
      const fresh = random.chance(0.3) ? some(9) : [];
      finished.push(...fresh);
      rows = [...some(9), "> typed"];
      output += screen.paint(fresh, { rows, cursor: { row: rows.length - 1, column: 4 } }, size);
    }
    await new Promise<void>((resolve) => emulator.write(output, resolve));
    const buffer = emulator.buffer.active;
    const lines = Array.from({ length: buffer.length }, (_, row) => buffer.getLine(row)!.translateToString(true));
    const expected = [...finished, ...rows.slice(-size.rows)];
    expect(lines.join("\n").trimEnd()).toBe(expected.join("\n"));
    expect([buffer.baseY + buffer.cursorY, buffer.cursorX]).toEqual([expected.length - 1, 4]);
  }
});
