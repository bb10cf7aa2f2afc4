import type { CommandOf } from "../../protocol/commands.ts";
import type { ApprovalRequest } from "../../protocol/events.ts";
import { oneLine } from "../../system/text.ts";
import type { Component, Dialog } from "../display.ts";
import { cut, linesOf, spelledOut, stack, wrap } from "../layout.ts";
import { style } from "../style.ts";
import { unwrapped, verbOf } from "../transcript/calls.ts";
import { diffRows, diffStat } from "../transcript/diff.ts";
import { argumentLines } from "../transcript/tool.ts";
import { backsOut } from "./frame.ts";
import { textField } from "./text-field.ts";

export type Decision = Pick<CommandOf<"approve">, "decision" | "note">;
type Request = ApprovalRequest & { agent?: string };

const DECISIONS = { y: "once", s: "session", a: "always" } as const;

/** All of what would run or change. */
export function subjectRows({ tool, arguments: args, preview }: Request, width: number): string[] {
  if (preview?.kind === "diff") {
    return [...cut(`  ${spelledOut(preview.path)}  ${diffStat(preview)}`, width), ...diffRows(preview, width).rows];
  }
  const lines = spelledOut(argumentLines(unwrapped(tool, args))).split("\n");
  return lines.flatMap((line) => cut(line, width - 2)).map((row) => `  ${style.bold(row)}`);
}

function heading({ tool, arguments: args, agent }: Request): string {
  const what = tool === "bash" ? "this command" : verbOf(unwrapped(tool, args));
  return style.bold(style.warning(`Allow ${what}${agent ? ` for ${oneLine(agent, 40)}` : ""}?`));
}

function choiceRows({ rules }: Request, width: number): string[] {
  const choice = (key: string, text: string): string[] => wrap(text, width, `  ${style.bold(style.accent(key))}  `);
  const granted = style.accent(spelledOut(rules.join(", ")));
  return [
    ...choice("y", "yes, once"),
    ...(rules.length > 0 ? [...choice("s", "yes, for this session"), ...choice("a", `always allow ${granted}`)] : []),
    ...choice("n", `no, with a note for the model ${style.dim("(esc: no, and stop)")}`),
  ];
}

/** Whether a key answers an approval. Any other belongs to the draft. */
export function answersApproval({ rules }: Request, text: string): boolean {
  return (rules.length > 0 ? ["y", "s", "a", "n"] : ["y", "n"]).includes(text.toLowerCase());
}

/** `subject` draws what is to be approved, unless that has been printed above. */
export function approval(request: Request, subject: (width: number) => string[]): Dialog<Decision> {
  return (done) => {
    let note: Component | undefined;
    const askForNote = textField("What should the model do instead?", "", "Enter alone just refuses");
    return {
      key(key) {
        if (note) return note.key(key);
        if (backsOut(key)) return done();
        if (!answersApproval(request, key.text)) return;
        const letter = key.text.toLowerCase();
        if (letter !== "n") return done({ decision: DECISIONS[letter as keyof typeof DECISIONS] });
        note = askForNote((text) =>
          text === undefined ? (note = undefined) : done({ decision: "deny", note: text || undefined }),
        );
      },
      view(width, height) {
        const reason = wrap(linesOf(request.reason).join("\n"), width - 2).map((row) => `  ${style.dim(row)}`);
        const top = ["", heading(request), ...subject(width), ...reason];
        return stack(top, note ? note.view(width, height) : ["", ...choiceRows(request, width)]);
      },
    };
  };
}
