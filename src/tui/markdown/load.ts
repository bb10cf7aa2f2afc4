type Markdown = typeof import("./stream.ts");

/** Markdown and the grammars are loaded at first use, so that they cost an idle prompt nothing. */
export function markdown(): Markdown {
  return require("./stream.ts") as Markdown;
}

export function markdownRows(text: string, width: number): string[] {
  const stream = new (markdown().MarkdownStream)(() => width);
  return stream.push(text).concat(stream.end());
}
