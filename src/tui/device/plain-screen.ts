import type { View } from "../layout.ts";
import type { Screen } from "./screen.ts";

/** Only ever appends: a live row is printed when it first appears, and the cursor's row is echoed as it is typed. */
export class PlainScreen implements Screen {
  #shown = new Set<string>();
  #input = "";

  clear(): string {
    const output = this.#input ? "\r\n" : "";
    this.#input = "";
    return output;
  }

  resized(): string {
    return "";
  }

  #echo(input: string): string {
    const before = this.#input;
    this.#input = input;
    if (input.startsWith(before)) return input.slice(before.length);
    return before.startsWith(input) ? "\b \b".repeat(Bun.stringWidth(before.slice(input.length))) : `\r\n${input}`;
  }

  paint(finished: string[], { rows, cursor }: View): string {
    const others = rows.filter((row, index) => index !== cursor?.row && row.trim());
    // What was just typed is on the screen already.
    const typed = this.#input.trimEnd();
    const lines = [...finished, ...others.filter((row) => !this.#shown.has(row))];
    const fresh = typed ? lines.filter((line) => line !== typed) : lines;
    this.#shown = new Set(others);
    const appended = lines.length > 0 ? this.clear() + fresh.map((line) => `${line}\r\n`).join("") : "";
    return appended + this.#echo(cursor ? rows[cursor.row]! : "");
  }
}
