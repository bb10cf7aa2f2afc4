/**
 * The compiler turns each constant regular expression into a kilobyte or more of machine code. In modules that seldom
 * run, this hides the patterns from it. They are then compiled at first use, and a match takes a little longer.
 */
import type { BunPlugin } from "bun";
import { readFileSync } from "node:fs";
import { isNewExpression, isRegularExpressionLiteral, type Node, type SourceFile } from "typescript/ast";
import { API } from "typescript/async";

/** Nothing here may match for each line of a project. The highlighter takes a few microseconds more for a line. */
const SELDOM = [
  "src/(?:app|cli|config|links|serve)/",
  "src/features/(?:diagnosis|giving-up|import|later-stages|lsp|memory|plugins|review|skills|small-models|verify|web|workflows)/",
  "src/models/",
  "src/wires/remedies",
  "node_modules/@cfworker/json-schema/dist/esm/format",
  "node_modules/@speed-highlight/core/dist/languages/",
];

/** The addition is empty, which the compiler cannot know. */
const HELPER = `
function lateRegExp(source = "", flags = "") {
  return new RegExp(source + process.execPath.slice(0, 0), flags);
}`;

/** `text` with a call of the helper for each pattern. Lines keep their numbers. */
function rewrite(file: SourceFile, text: string): string {
  let [result, copied] = ["", 0];
  const replace = (start: number, end: number, code: string): void => {
    result += text.slice(copied, start) + code;
    copied = end;
  };
  const visit = (node: Node): void => {
    if (isRegularExpressionLiteral(node)) {
      const end = node.text.lastIndexOf("/");
      const parts = [node.text.slice(1, end), node.text.slice(end + 1)];
      replace(node.getStart(file), node.end, ` lateRegExp(${parts.map((part) => JSON.stringify(part)).join()})`);
    } else if (isNewExpression(node) && text.slice(node.expression.getStart(file), node.expression.end) === "RegExp") {
      replace(node.getStart(file), node.expression.end, "lateRegExp");
    }
    node.forEachChild(visit);
  };
  visit(file);
  return copied === 0 ? text : result + text.slice(copied) + HELPER;
}

/** Modules that the recorded starts in `profiles` load are left as they are. */
export function lateRegExps(profiles: string[]): BunPlugin {
  const started = profiles.flatMap((path) => readFileSync(path, "utf8").match(/(?<=^M \d+ ).*/gm) ?? []);
  const filter = new RegExp(`/(?:${SELDOM.join("|")}).*\\.[jt]s$`.replaceAll("/", "[\\\\/]"));
  return {
    name: "late-regexps",
    setup(build) {
      const typescript = new API();
      build.onEnd(() => typescript.close());
      build.onLoad({ filter }, async ({ path }) => {
        if (started.some((module) => path.replaceAll("\\", "/").endsWith(`/${module}`))) return undefined;
        const text = await Bun.file(path).text();
        await using parsed = await typescript.createSourceFile(path, text);
        return { contents: rewrite(parsed.sourceFile, text), loader: path.endsWith(".ts") ? "ts" : "js" };
      });
    },
  };
}
