import { pad, wrap } from "../layout.ts";
import { style } from "../style.ts";
import { BOUND_SPACE, styleInline } from "./inline.ts";

const GAP = "   ";
const NARROWEST = 6;

function cellsOf(line: string): string[] {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

export function isTableRule(line: string): boolean {
  return line.includes("|") && cellsOf(line).every((cell) => /^:?-+:?$/.test(cell));
}

function styledCells(line: string): string[] {
  return cellsOf(line).map((cell) =>
    styleInline(cell)
      .replaceAll(BOUND_SPACE, " ")
      .replace(/<br ?\/?>/g, "\n"),
  );
}

/** Narrow columns keep their width, and the wide ones share the rest. */
function shareOut(wanted: number[], room: number): number[] {
  let left = room;
  for (const [index, width] of wanted.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (wanted.length - index));
    if (width > share) return wanted.map((one) => Math.min(one, share));
    left -= width;
  }
  return wanted;
}

/** `lines` are the header, the rule under it, and the body. */
export function tableRows([header = "", rule = "", ...lines]: string[], width: number): string[] {
  const head = styledCells(header);
  const body = lines.map(styledCells);
  const all = [head, ...body];
  const count = Math.max(...all.map((cells) => cells.length));
  const widest = (column: number): number => Math.max(1, ...all.map((cells) => Bun.stringWidth(cells[column] ?? "")));
  const wanted = Array.from({ length: count }, (_, column) => widest(column));
  const widths = shareOut(wanted, width - GAP.length * (count - 1));
  if (widths.some((given, column) => given < Math.min(NARROWEST, wanted[column]!))) {
    const field = (cell: string, column: number): string[] => wrap(`${style.bold(head[column] ?? "")}: ${cell}`, width);
    return body.flatMap((cells) => [...cells.flatMap(field), ""]).slice(0, -1);
  }

  const alignments = cellsOf(rule);
  function aligned(text: string, column: number): string {
    const mark = alignments[column] ?? "";
    const spare = Math.max(0, widths[column]! - Bun.stringWidth(text));
    const before = !mark.endsWith(":") ? 0 : mark.startsWith(":") ? spare >> 1 : spare;
    return pad(" ".repeat(before) + text, widths[column]!);
  }
  function rowsOf(cells: string[]): string[] {
    const wrapped = widths.map((columns, column) => wrap(cells[column] ?? "", columns));
    const row = (index: number): string => wrapped.map((rows, column) => aligned(rows[index] ?? "", column)).join(GAP);
    return Array.from({ length: Math.max(...wrapped.map((rows) => rows.length)) }, (_, index) => row(index).trimEnd());
  }
  const underline = style.dim(widths.map((columns) => style.glyph.rule.repeat(columns)).join(GAP));
  const records = body.map(rowsOf);
  // Where cells wrap, only a rule shows where one row ends.
  const between = records.some((rows) => rows.length > 1) ? [underline] : [];
  const rest = records.flatMap((rows, index) => (index > 0 ? [...between, ...rows] : rows));
  return [...rowsOf(head).map((row) => style.bold(row)), underline, ...rest];
}
