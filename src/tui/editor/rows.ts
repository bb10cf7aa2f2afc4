import { expandTabs } from "../layout.ts";
import { unitsOf } from "./characters.ts";

/** A stretch of the draft that fills one row. */
export interface Row {
  start: number;
  end: number;
}

export const widthOf = (text: string): number => Bun.stringWidth(expandTabs(text));

/** Wraps after spaces where it can. Every character belongs to a row, line breaks aside. */
export function rowsOf(text: string, width: number): Row[] {
  const rows: Row[] = [];
  let start = 0;
  let at = 0;
  let used = 0;
  let afterSpace = 0;
  for (const unit of unitsOf(text)) {
    const columns = widthOf(unit);
    if (unit === "\n") {
      rows.push({ start, end: at });
      start = at + 1;
      used = 0;
    }
    while (used > 0 && used + columns > width) {
      const end = afterSpace > start ? afterSpace : at;
      rows.push({ start, end });
      start = end;
      used = widthOf(text.slice(start, at));
    }
    at += unit.length;
    used += columns;
    if (unit === " ") afterSpace = at;
  }
  return [...rows, { start, end: at }];
}

export function rowAt(rows: Row[], caret: number): number {
  return rows.findLastIndex(({ start }) => start <= caret);
}

/** The offset in a row that is nearest to a column. */
export function offsetAt(text: string, { start, end }: Row, column: number): number {
  const units = unitsOf(text.slice(start, end));
  // The end of a wrapped row is the start of the next.
  if (end < text.length && text[end] !== "\n") units.pop();
  let at = start;
  let used = 0;
  for (const unit of units) {
    used += widthOf(unit);
    if (used > column) break;
    at += unit.length;
  }
  return at;
}
