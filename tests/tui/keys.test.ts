import { expect, test } from "bun:test";
import { KeyDecoder } from "../../src/tui/device/keys.ts";
import { Random } from "../support/random.ts";

function decode(chunks: string[]) {
  const seen: string[] = [];
  const decoder = new KeyDecoder({
    key: ({ name, text }) => void seen.push(text ? `${name}:${text}` : name),
    background: (color) => void seen.push(`background:${color.join()}`),
    identity: (attributes) => void seen.push(`identity:${attributes}`),
  });
  for (const chunk of chunks) decoder.push(chunk);
  decoder.flush();
  return seen;
}

const SEQUENCES: [string, string][] = [
  ["a", "text:a"],
  ["漢", "text:漢"],
  ["\r", "enter"],
  ["\n", "ctrl+j"],
  ["\x7f", "backspace"],
  ["\x1f", "ctrl+_"],
  ["\x1bb", "alt+b"],
  ["\x1b\r", "alt+enter"],
  ["\x1b\x7f", "alt+backspace"],
  ["\x1bOA", "up"],
  ["\x1b[1;5D", "ctrl+left"],
  ["\x1b\x1b[C", "alt+right"],
  ["\x1b[3~", "delete"],
  ["\x1b[Z", "shift+tab"],
  ["\x1b[9;2u", "shift+tab"],
  ["\x1b[13;2u", "shift+enter"],
  ["\x1b[27;2;13~", "shift+enter"],
  ["\x1b[27;2;65~", "text:A"],
  ["\x1b[99;133u", "ctrl+c"],
  ["\x1b[1089::99;5u", "ctrl+c"],
  ["\x1b[57414u", "enter"],
  ["\x1b[57400;129u", "text:1"],
  ["\x1b]11;rgb:ffff/8000/0000\x07", "background:255,128,0"],
  ["\x1b]11;rgb:1e/1e/1e\x1b\\", "background:30,30,30"],
  ["\x1b[>84;0;0c", "identity:84;0;0"],
  ["\x1b[200~a\r\nb\x1b[Ac\r\x1b[201~", "paste:a\nb\x1b[Ac\n"],
];

test.each(SEQUENCES)("%j is %j", (sequence, key) => {
  expect(decode([sequence])).toEqual([key]);
});

test("Escape alone is a key, and reports that mean nothing here are dropped", () => {
  expect(decode(["\x1b\x1b"])).toEqual(["escape", "escape"]);
  expect(decode(["\x1b[I\x1b[?62;22c\x1b[57441u\x1b]10;rgb:0/0/0\x07x"])).toEqual(["text:x"]);
});

test("where the input is cut makes no difference", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = new Random(seed);
    const picked = Array.from({ length: 12 }, () => random.pick(SEQUENCES));
    const input = picked.map(([sequence]) => sequence).join("");
    expect(decode(random.slices(input, 5))).toEqual(picked.map(([, key]) => key));
  }
});
