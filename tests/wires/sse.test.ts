import { expect, test } from "bun:test";
import { LineParser, SseParser } from "../../src/wires/sse.ts";
import { Random } from "../support/random.ts";

test("events survive any line ending and any slicing", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = new Random(seed);
    const ending = random.pick(["\n", "\r\n", "\r"]);
    const events = Array.from({ length: 5 }, (_, id) => {
      return { event: random.pick(["message", "ping"]), data: random.text(12).replaceAll("\r", ""), id: String(id) };
    });
    const lines = events.flatMap(({ event, data, id }) => {
      return [": comment", `id:${id}`, `event: ${event}`, ...data.split("\n").map((line) => `data: ${line}`), "", ""];
    });
    const parser = new SseParser();
    const bytes = new TextEncoder().encode(`\ufeffretry: 7${ending}${lines.join(ending)}`);
    expect(random.slices(bytes, 9).flatMap((slice) => parser.push(slice))).toEqual(events);
    expect(parser.retryMs).toBe(7);
  }
});

test("a line without end is refused", () => {
  const parser = new LineParser();
  const megabyte = new Uint8Array(2 ** 20).fill(97);
  expect(() => Array.from({ length: 65 }, () => parser.push(megabyte))).toThrow("64 MB");
});
