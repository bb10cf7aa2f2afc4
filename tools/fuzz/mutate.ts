import type { Random } from "../../tests/support/random.ts";

const MARKS = "\"'`\\{}[]()<>*?!#$&|;:,-=/ \t\r\n\0\x1b\uFEFF\ud83d".split("");
const VALUES = ["null", "[]", "{}", '""', "-1", "1e999", "99999999999", "true", '"__proto__"', "constructor"];
const TOKEN = /"[^"\n]*"|\w+|\[[^[\]]*\]|\{[^{}]*\}/g;

/** An input in three parts. It grows by repeating the middle one. */
export type Shape = [before: string, pumped: string, after: string];

export function split(text: string, random: Random): Shape {
  const start = random.below(text.length);
  const end = start + 1 + random.below(random.pick([1, 3, 30]));
  return [text.slice(0, start), text.slice(start, end), text.slice(end)];
}

export function pump([before, pumped, after]: Shape, length: number): string {
  return before + pumped.repeat(length / Math.max(1, pumped.length)) + after;
}

function swapToken(text: string, random: Random): string {
  const token = random.pick([...text.matchAll(TOKEN)]) as RegExpExecArray | undefined;
  return token ? text.slice(0, token.index) + random.pick(VALUES) + text.slice(token.index + token[0].length) : text;
}

export function mutate(samples: string[], random: Random): string {
  let text = random.pick(samples);
  for (let left = 1 + random.below(4); left > 0; left--) {
    const [before, middle, after] = split(text, random);
    const borrowed = split(random.pick(samples), random)[1];
    const middles = ["", middle + middle, middle + random.pick(MARKS), random.pick(MARKS), middle + borrowed];
    text = random.chance(0.25) ? swapToken(text, random) : before + random.pick(middles) + after;
  }
  return text;
}
