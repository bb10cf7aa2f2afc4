/**
 * Git's ignore rules. They are joined into a few sets and expressions, so that an entry which none of them matches, as most are,
 * costs few tests. The `ignore` package takes up to three times as long over a tree, and differs from git where a
 * nested file takes back a directory that an outer one ignores.
 */

interface Rule {
  /** A whole name or path, or `*.` and an extension. Nearly every rule is one, and needs no expression. */
  plain?: string;
  source?: string;
  negated: boolean;
  directoriesOnly: boolean;
  /** Matched against the path from the ignore file's directory; otherwise against the name. */
  anchored: boolean;
}

const GROUP_SIZE = 100;
/** No path is longer, and compiling a rule that is takes more than linear time. */
const MAX_RULE_LENGTH = 4096;

const PLAIN = /^(?:[\w./-]+|\*\.[\w-]+)$/;

const CLASSES: Record<string, string> = {
  alnum: "a-zA-Z0-9",
  alpha: "a-zA-Z",
  blank: " \\t",
  digit: "0-9",
  lower: "a-z",
  punct: "!-\\/:-@\\[-`{-~",
  space: " \\t-\\r",
  upper: "A-Z",
  xdigit: "0-9a-fA-F",
};

/** Spells out POSIX classes, such as `[:digit:]`, which JavaScript lacks. */
export function expandClasses(pattern: string): string {
  return pattern.replace(/\[:(\w+):\]/g, (whole, name: string) => CLASSES[name] ?? whole);
}

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

const TOKEN = /(?<=^|\/)\*{2,}(?:\/|$)|\*+|\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|(\[.*)|./gs;

function translate(token: string, openClass: string | undefined, at: number, pattern: string): string {
  if (token === "?") return "[^/]";
  if (token[0] === "*") {
    if (token.endsWith("/")) return "(?:[^/]+/)*";
    const wholeSegment = token.length > 1 && at + token.length === pattern.length && pattern[at - 1] === "/";
    return wholeSegment ? "[^]+" : "[^/]*";
  }
  // Git matches nothing with a pattern that ends in the middle of an escape or a class.
  if (openClass || token === "\\") return "(?!)";
  if (token[0] !== "[") return escapeRegExp(token.at(-1)!);
  const negated = token[1] === "!" || token[1] === "^";
  const members = token.slice(negated ? 2 : 1, -1).replace(/^\]/, "\\]");
  return `(?!/)[${negated ? "^" : ""}${expandClasses(members.replace(/\\(\w)/g, "$1"))}]`;
}

function parseRule(line: string): Rule | undefined {
  const trimmed = line.endsWith(" ") ? line.replace(/(?<=^|[^\\ ]|\\ ) +$/, "") : line;
  const negated = trimmed.startsWith("!");
  const pattern = trimmed.slice(negated ? 1 : 0).replace(/\/$/, "");
  if (!pattern || pattern.length > MAX_RULE_LENGTH || line.startsWith("#")) return undefined;
  const kind = { negated, directoriesOnly: trimmed.endsWith("/"), anchored: pattern.includes("/") };
  if (PLAIN.test(pattern)) return { ...kind, plain: pattern[0] === "/" ? pattern.slice(1) : pattern };
  const source = pattern.replace(TOKEN, translate).replace(/^\//, "");
  try {
    new RegExp(source);
  } catch {
    return undefined;
  }
  return { ...kind, source };
}

function anyOf(rules: readonly Rule[]): RegExp | undefined {
  const sources = rules.flatMap((rule) => rule.source ?? []);
  return sources.length > 0 ? new RegExp(`^(?:${sources.join("|")})$`) : undefined;
}

const plainOf = (rules: readonly Rule[]): Set<string> => new Set(rules.flatMap((rule) => rule.plain ?? []));

interface Group {
  rules: (Rule & { expression?: RegExp })[];
  plainNames: Set<string>;
  plainPaths: Set<string>;
  anyName: RegExp | undefined;
  anyPath: RegExp | undefined;
}

/** The rules of one directory, and behind them those of the directories above. */
export class IgnoreRules {
  readonly #outer: IgnoreRules | undefined;
  readonly #prefixLength: number;
  readonly #text: string;
  #digest: string | undefined;
  /** Last first, since the last rule that matches decides. */
  readonly #groups: Group[] = [];

  /** `directory` ends in a slash. */
  constructor(directory: string, text: string, outer?: IgnoreRules) {
    this.#outer = outer;
    this.#text = text;
    this.#prefixLength = directory.length;
    const all = text.split(/\r?\n/).flatMap((line) => parseRule(line) ?? []);
    while (all.length > 0) {
      const rules = all.splice(-GROUP_SIZE).reverse();
      const [byName, byPath] = [rules.filter((rule) => !rule.anchored), rules.filter((rule) => rule.anchored)];
      this.#groups.push({
        rules,
        plainNames: plainOf(byName),
        plainPaths: plainOf(byPath),
        anyName: anyOf(byName),
        anyPath: anyOf(byPath),
      });
    }
  }

  /** It changes whenever these rules or the outer ones do. */
  get digest(): string {
    return (this.#digest ??= Bun.hash(`${this.#outer?.digest} ${this.#prefixLength} ${this.#text}`).toString(36));
  }

  /** Judges only this entry: the caller has not entered an ignored directory. `parent` ends in a slash. */
  ignores(parent: string, name: string, isDirectory: boolean): boolean {
    let path: string | undefined;
    let extension: string | undefined;
    for (const { rules, plainNames, plainPaths, anyName, anyPath } of this.#groups) {
      if (anyPath || plainPaths.size > 0) path ??= parent.slice(this.#prefixLength) + name;
      extension ??= `*${name.slice(name.lastIndexOf(".") >>> 0)}`;
      const plain = plainNames.has(name) || plainNames.has(extension) || plainPaths.has(path ?? "");
      if (!plain && !anyName?.test(name) && !anyPath?.test(path!)) continue;
      for (const rule of rules) {
        if (rule.directoriesOnly && !isDirectory) continue;
        const subject = rule.anchored ? path! : name;
        const matches =
          rule.plain === undefined
            ? (rule.expression ??= anyOf([rule])!).test(subject)
            : rule.plain === subject || rule.plain === extension;
        if (matches) return !rule.negated;
      }
    }
    return this.#outer?.ignores(parent, name, isDirectory) ?? false;
  }
}
