/** Puts text that a model indented its own way into the indentation of the file. */

const indentOf = (line: string): string => /^[ \t]*/.exec(line)![0];

/** Unlike `trim`, these leave alone bytes that only look like spaces in Latin-1. */
export function trimEnd(line: string): string {
  let end = line.length;
  while (end > 0 && " \t\r".includes(line[end - 1]!)) end--;
  return line.slice(0, end);
}

export const trim = (line: string): string => trimEnd(line.slice(indentOf(line).length));

/** One level of indentation: the smallest step between the indents that these lines have. */
function levelOf(lines: readonly string[]): string | undefined {
  const indents = lines.filter(trim).map(indentOf);
  if (indents.some((indent) => indent.includes("\t"))) return "\t";
  const widths = [...new Set(indents.map((indent) => indent.length))].sort((a, b) => a - b);
  // A step of one is alignment, as in a block comment.
  const steps = widths.map((width, at) => width - (widths[at - 1] ?? 0)).filter((step) => step > 1);
  return steps.length > 0 ? " ".repeat(Math.min(...steps)) : undefined;
}

/**
 * `typed` are the model's lines and `actual` the file's for the same place. `added` and `around` show how each side
 * indents where those alone do not.
 */
export function reindenter(
  { typed, actual }: { typed: readonly string[]; actual: readonly string[] },
  { added, around }: { added: readonly string[]; around: readonly string[] },
): (line: string) => string {
  const known = new Map<string, string>();
  typed.forEach((line, at) => trim(line) && known.set(indentOf(line), indentOf(actual[at]!)));
  if ([...known].every(([from, to]) => from === to)) return (line) => line;
  const typedLevel = levelOf([...typed, ...added]) ?? "    ";
  const actualLevel = levelOf([...actual, ...around]) ?? typedLevel;
  const bases = [...known.keys()].sort((a, b) => a.length - b.length);

  return (line) => {
    if (!trim(line)) return line;
    const indent = indentOf(line);
    const base = bases.findLast((candidate) => candidate.length <= indent.length) ?? bases[0]!;
    const [start, extra] = [known.get(base)!, indent.length - base.length];
    const levels = Math.floor(extra / typedLevel.length);
    const moved = levels < 0 ? start.slice(0, levels * actualLevel.length) : start + actualLevel.repeat(levels);
    return moved + " ".repeat(extra - levels * typedLevel.length) + line.slice(indent.length);
  };
}
