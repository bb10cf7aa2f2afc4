/** Finds the calls that a model wrote as text, and tells them from markup that it only talks about. */
import { isObject, type Json, type JsonObject } from "../protocol/json.ts";
import { parseJson } from "../system/conform.ts";
import { matchAt } from "../system/text.ts";
import { endOfJson } from "./draft.ts";

export interface TextCall {
  name: string;
  /** The arguments as JSON, which may be broken. */
  raw: string;
  /** The call as it was written, without its wrapper. */
  source: string;
}

interface Found {
  calls: TextCall[];
  end: number;
}

const START = /<tool_call>|<function=|\[TOOL_CALLS\]|^[ \t]*(?:\[\s*)?\{\s*"name"\s*:/gm;
const WRAPPING = /(?:\s|<\/?tool_call>|\[TOOL_CALLS\])*/y;
const FUNCTION = /<function=([^\s>]+)>([^]*?)(?:<\/function>|(?=<\/tool_call>)|($))/y;
const PARAMETER = /<parameter=([^\s>]+)>\r?\n?([^]*?)\r?\n?(?:<\/parameter>|(?=<parameter=)|$)/g;
const WHOLLY_FENCED = /^\s*```\w*\n([^]*)\n```\s*$/;
const ANNOUNCES_EXAMPLE =
  /\b(?:(?:for|an|this) example|example:|e\.g\.|(?:look|looks|is|be|written) like|like (?:this|so)|such as|(?:format|syntax|markup)(?: is)?:)[^\n]*\s*$/i;
/** Markup is tried from this many places at most, so that the work stays in proportion to the text. */
const MOST_STARTS = 20;

/** Whether the end of `before` is inside a code fence or a code span. */
export function endsInCode(before: string): boolean {
  const fences = before.match(/^[ \t]*(?:```|~~~)/gm)?.length ?? 0;
  const ticks = before.slice(before.lastIndexOf("\n") + 1).match(/`+/g)?.length ?? 0;
  return fences % 2 === 1 || ticks % 2 === 1;
}

function functionCall(text: string, at: number): Found | undefined {
  const match = matchAt(FUNCTION, text, at);
  if (!match) return undefined;
  const [source, name = "", body = "", unclosed] = match;
  const args: JsonObject = Object.fromEntries([...body.matchAll(PARAMETER)].map(([, key, value]) => [key, value]));
  const whole = body.includes("<parameter=") ? JSON.stringify(args) : body.trim();
  // Left open, so that it counts as cut off.
  const raw = unclosed === undefined ? whole : `{${body}`;
  return { calls: [{ name, raw, source }], end: at + source.length };
}

function jsonCalls(text: string, at: number, wrapped: boolean): Found | undefined {
  if (text[at] !== "{" && text[at] !== "[") return undefined;
  const end = endOfJson(text, at) ?? text.length;
  const source = text.slice(at, end);
  const value = parseJson(source);
  if (value === undefined) {
    const name = wrapped ? /"name"\s*:\s*"([^"]+)"/.exec(source)?.[1] : undefined;
    return name ? { calls: [{ name, raw: source, source }], end } : undefined;
  }
  const calls = (Array.isArray(value) ? value : [value]).map((item: Json): TextCall | undefined => {
    if (!isObject(item) || typeof item.name !== "string") return undefined;
    const { name, arguments: args, parameters, ...beside } = item;
    // A tool's own description has this shape too.
    if (!wrapped && (!(args ?? parameters) || "description" in beside)) return undefined;
    return { name, raw: JSON.stringify(args ?? parameters ?? beside), source };
  });
  return calls.every((call) => call !== undefined) ? { calls, end } : undefined;
}

/** Calls that run from `start` to the end of the text, or to a result that the model went on to make up. */
function callsFrom(text: string, start: number, wrapped: boolean): TextCall[] | undefined {
  const calls: TextCall[] = [];
  for (let at = start; ;) {
    at += matchAt(WRAPPING, text, at)![0].length;
    if (at === text.length || text.startsWith("<tool_response>", at)) return calls.length > 0 ? calls : undefined;
    const found = functionCall(text, at) ?? jsonCalls(text, at, wrapped);
    if (!found) return undefined;
    calls.push(...found.calls);
    at = found.end;
  }
}

/** `prose` is what comes before the calls. Bare JSON counts only as the whole reply, or with a closing wrapper. */
export function findTextCalls(reply: string): { prose: string; calls: TextCall[] } | undefined {
  const text = WHOLLY_FENCED.exec(reply)?.[1] ?? reply;
  for (const { index, 0: opening } of text.matchAll(START).take(MOST_STARTS)) {
    const prose = text.slice(0, index).trimEnd();
    const wrapped = !opening.includes("{") || text.trimEnd().endsWith("</tool_call>");
    if ((!wrapped && prose !== "") || endsInCode(text.slice(0, index))) continue;
    const calls = callsFrom(text, index, wrapped);
    if (calls) return ANNOUNCES_EXAMPLE.test(prose.slice(-200)) ? undefined : { prose, calls };
  }
  return undefined;
}
