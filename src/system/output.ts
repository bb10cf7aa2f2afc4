/** Standard output and error, without `process.stdout`, which costs megabytes to load. */
import type { FileSink } from "bun";
import { printable } from "./text.ts";

let stdout: FileSink | undefined;
let stderr: FileSink | undefined;

async function send(sink: FileSink, text: string): Promise<void> {
  await sink.write(text);
  await sink.flush();
}

/** Writes text as it is. Resolves once the reader has room for it, and rejects if the reader has gone. */
export function writeOut(text: string): Promise<void> {
  return send((stdout ??= Bun.stdout.writer()), text);
}

export function writeError(text: string): Promise<void> {
  return send((stderr ??= Bun.stderr.writer()), text).catch(() => {});
}

/** A line for a person to read. Escape sequences are removed. */
export function print(text: string): Promise<void> {
  return writeOut(`${printable(text)}\n`);
}

export function printJson(value: unknown): Promise<void> {
  return writeOut(`${JSON.stringify(value, null, 2)}\n`);
}

export function warn(text: string): Promise<void> {
  return writeError(`agent: ${printable(text)}\n`);
}

/** Rows with their columns aligned. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, Bun.stringWidth(cell))));
  }
  const pad = (cell: string, column: number): string => cell + " ".repeat(widths[column]! - Bun.stringWidth(cell));
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}
