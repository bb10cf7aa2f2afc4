import { escapeRegExp, expandClasses } from "./ignore.ts";

export interface SearchPattern {
  source: string;
  flags: string;
  /** Text that every match holds, so that most files need not be decoded. It may be empty. */
  needle: string;
  /** The pattern was no valid expression, and is searched for as it stands. */
  literal: boolean;
}

/** An escape, a class or a counted repeat, each whole; or one character. */
const TOKEN = /\\(?:[pPu]\{[^}]*\}|k<[^>]*>|u[\da-f]{4}|x[\da-f]{2}|c.|\d+|.)|\[(?:\\.|[^\]])*\]|\{[\d,]*\}|./gis;

function needleOf(source: string): string {
  let [longest, run, depth] = ["", "", 0];
  for (const token of [...(source.match(TOKEN) ?? []), "$"]) {
    if (token === "|" && depth === 0) return "";
    depth += token === "(" ? 1 : token === ")" ? -1 : 0;
    if (depth === 0 && /^(?:[\w !"#%&',\-/:;<=>@`~]|\\[!-/:-@[-^`{-~])$/.test(token)) run += token.at(-1)!;
    else {
      const certain = /^[*?{]/.test(token) ? run.slice(0, -1) : run;
      if (certain.length > longest.length) longest = certain;
      run = "";
    }
  }
  return longest;
}

function compiles(source: string, flags: string): boolean {
  try {
    return new RegExp(source, flags) instanceof RegExp;
  } catch {
    return false;
  }
}

/** Takes the spellings that ripgrep and Python have too: `(?i)`, `(?P<name>…)` and `[[:digit:]]`. */
export function searchPattern(typed: string): SearchPattern {
  const [lead = "", inline = ""] = /^\(\?([ims]+)\)/.exec(typed) ?? [];
  const body = typed.slice(lead.length);
  const base = [...new Set(`m${inline}`)].join("");
  const translated = expandClasses(body).replaceAll("(?P<", "(?<");
  const valid = [`${base}u`, base].find((flags) => compiles(translated, flags));
  const [source, flags] = valid ? [translated, valid] : [escapeRegExp(body), base];
  return { source, flags, needle: flags.includes("i") ? "" : needleOf(source), literal: !valid };
}
