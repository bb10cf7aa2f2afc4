/** Reads a line-oriented file from either end without loading it whole. */
import { fstatSync, readSync } from "node:fs";

const LINE_FEED = 10;
const BLOCK_BYTES = 256 * 1024;

function readAt(descriptor: number, position: number, length: number): Buffer {
  const block = Buffer.allocUnsafe(length);
  return block.subarray(0, readSync(descriptor, block, 0, length, position));
}

/** Undefined if no line ends within `limit` bytes. */
export function firstLine(descriptor: number, limit: number): string | undefined {
  for (let length = 1024; length <= limit; length *= 8) {
    const block = readAt(descriptor, 0, length);
    const end = block.indexOf(LINE_FEED);
    if (end >= 0) return block.toString("utf8", 0, end);
  }
  return undefined;
}

export function endsMidLine(descriptor: number): boolean {
  const { size } = fstatSync(descriptor);
  return size > 0 && readAt(descriptor, size - 1, 1)[0] !== LINE_FEED;
}

/** Every line but the first, last to first. */
export function* laterLinesBackwards(descriptor: number): Generator<string> {
  let pieces: Buffer[] = [];
  for (let position = fstatSync(descriptor).size; position > 0;) {
    const length = Math.min(BLOCK_BYTES, position);
    position -= length;
    let block = readAt(descriptor, position, length);
    for (let feed = block.lastIndexOf(LINE_FEED); feed >= 0; feed = block.lastIndexOf(LINE_FEED)) {
      const start = block.subarray(feed + 1);
      yield (pieces.length > 0 ? Buffer.concat([start, ...pieces.reverse()]) : start).toString();
      pieces = [];
      block = block.subarray(0, feed);
    }
    pieces.push(block);
  }
}
