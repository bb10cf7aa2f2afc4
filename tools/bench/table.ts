/** Three significant digits, or the whole number. */
export const figure = (value: number): string =>
  String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/** A Markdown table whose columns, but for the first, hold figures. */
export function table(header: string[], rows: string[][]): string {
  const rule = header.map((_, column) => (column === 0 ? "---" : "---:"));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
