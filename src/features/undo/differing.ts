import { eachStatus, isSameTime } from "../../system/status.ts";

/** The numbers of an index's row. A mode of zero marks a row that was deleted. */
export const [MODE, CTIME, SIZE, INODE, WIDTH] = [0, 1, 2, 3, 4];

/** Of these rows of an index, those whose file's status is not the one noted there. */
export function differingRows(root: string, paths: string[], numbers: Float64Array, rows: number[]): number[] {
  const differing: number[] = [];
  eachStatus(
    root,
    rows.map((row) => paths[row]!),
    (status, at) => {
      const first = rows[at]! * WIDTH;
      const alike = status && status.mode === numbers[first + MODE] && status.size === numbers[first + SIZE];
      if (alike && isSameTime(status.ctimeMs, numbers[first + CTIME]!)) return;
      if (numbers[first + MODE] !== 0) differing.push(rows[at]!);
    },
  );
  return differing;
}

export const ROWS_AT_ONCE = 1000;

/** The rows that are checked at once, from `first` on. */
export function rowsFrom(first: number, count: number): number[] {
  const rows: number[] = [];
  for (let row = first; row < count && row < first + ROWS_AT_ONCE; row++) rows.push(row);
  return rows;
}
