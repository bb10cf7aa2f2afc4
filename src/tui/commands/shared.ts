import { AgentError } from "../../protocol/failure.ts";
import { oneLine } from "../../system/text.ts";
import type { App } from "../app.ts";
import { pad, wrap } from "../layout.ts";
import { style } from "../style.ts";

export function requireIdle({ conversation }: App): void {
  if (conversation.gauges.running) throw new AgentError("busy", "A turn is running. Press Esc to interrupt it first.");
}

export function ago(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 60) return minutes < 1 ? "just now" : `${minutes}m ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / (24 * 60))}d ago`;
}

/** Prints terms and what they mean, under a title. */
export function showTerms({ conversation }: App, title: string, terms: (readonly [string, string])[]): void {
  const names = terms.map(([term]) => oneLine(term, 32));
  const column = Math.max(...names.map((name) => Bun.stringWidth(name))) + 2;
  const draw = (width: number): string[] => [
    style.bold(title),
    ...terms.flatMap(([, meaning], index) => wrap(meaning, width, `  ${style.accent(pad(names[index]!, column))}`)),
  ];
  conversation.transcript.add({ kind: "panel", draw });
}
