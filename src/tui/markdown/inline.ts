/** Styles the inside of one line or table cell, through marked-terminal. */
import { Lexer, Marked, type MarkedExtension, type Token } from "marked";
import { style } from "../style.ts";

type Options = Record<string, boolean | ((text: string, title: string, label: string) => string)>;

// Not imported, because its declarations bring in the DOM's, which clash with Bun's.
const { markedTerminal } = require("marked-terminal") as { markedTerminal: (options: Options) => MarkedExtension };

/** Stands for a space inside code until the text is wrapped, so that a command is never broken by a line break. */
export const BOUND_SPACE = "\u{10fffd}";

const unchanged = (text: string): string => text;

const marked = new Marked(
  markedTerminal({
    emoji: false,
    // A link shows its address, so that its text cannot pass for another.
    hyperlinks: false,
    showSectionPrefix: false,
    paragraph: unchanged,
    html: unchanged,
    link: (text) => style.name(text),
    firstHeading: (text) => style.bold(style.underline(style.accent(text))),
    heading: (text) => style.bold(style.accent(text)),
    strong: (text) => style.bold(text),
    em: (text) => style.italic(text),
    del: (text) => style.strikethrough(text),
    href: (text) => style.underline(text),
    image: (href, _title, text) => `${text} (${href})`,
    codespan(text) {
      const painted = style.accent(text);
      return (painted === text ? `\`${text}\`` : painted).replaceAll(" ", BOUND_SPACE);
    },
  }),
);

const MARKUP = /[*_`~[<&\\]|:\/\//;

/** A `depth` makes it a heading. */
export function styleInline(text: string, depth = 0): string {
  if (depth === 0 && !MARKUP.test(text)) return text;
  const fields = { raw: text, text, tokens: Lexer.lexInline(text) };
  const token: Token = depth > 0 ? { type: "heading", depth, ...fields } : { type: "paragraph", ...fields };
  return marked.parser([token]).replaceAll("\n", "");
}
