/** Going back: undo, rewind, the tree and forks. */
import type { CommandOf } from "../../protocol/commands.ts";
import { AgentError } from "../../protocol/failure.ts";
import type { RestoreOptions, RestoreReport, TreeNode } from "../../protocol/lineage.ts";
import { plural, shortId } from "../../system/text.ts";
import type { App } from "../app.ts";
import { pick } from "../dialogs/picker.ts";
import { ago, joined } from "../layout.ts";
import { style } from "../style.ts";

type Rewind = CommandOf<"rewind">;
type Way = { label: string; detail?: string; value: RestoreOptions };

const SCOPES = [
  { label: "The conversation and the files", value: "both" },
  { label: "Only the conversation", value: "conversation" },
  { label: "Only the files", value: "files" },
] as const;

/** The question that stopped it, and the answers that let it go on. */
function questionOf({ stopped, inferred, conflicts }: RestoreReport): { title: string; ways: Way[] } {
  if (stopped === "branch") {
    return { title: "Change the files of this other branch?", ways: [{ label: "Yes", value: { anyBranch: true } }] };
  }
  if (stopped === "inferred") {
    const ways: Way[] = [
      { label: "Leave them", detail: "take back only the certain changes", value: { inferred: "leave" } },
      { label: "Take them back too", detail: "/redo brings them back", value: { inferred: "take" } },
    ];
    return { title: `${plural(inferred.length, "file")} may have been changed by someone else`, ways };
  }
  const ways = [{ label: "Yes, overwrite", detail: "/redo brings the changes back", value: { force: true } }];
  return { title: `Overwrite later changes to ${plural(conflicts.length, "file")}?`, ways };
}

/** Asks before it touches what may be someone else's. False if nothing was changed. */
export async function restore(app: App, command: Rewind | CommandOf<"undo">): Promise<boolean> {
  app.requireIdle();
  const { conversation, display } = app;
  const report = await conversation.send(command);
  if (report.applied && report.conversation) await conversation.reload();
  // The last line of one that has stopped names flags, for which the question below stands.
  const summary = report.stopped
    ? report.summary.replace(/^Nothing was changed\..*\n?/m, "").trimEnd()
    : report.summary;
  conversation.transcript.note(summary, report.applied ? "info" : "warning");
  if ("prompt" in report && report.prompt && report.applied) app.restoreToDraft([report.prompt]);
  if (!report.stopped) return report.applied;
  const { title, ways } = questionOf(report);
  const items = [{ label: "No, change nothing", value: undefined }, ...ways];
  const options = await pick<RestoreOptions | undefined>(display, { title, items });
  return options !== undefined && restore(app, { ...command, ...options });
}

/** `argument` is `--skip`, or a path that may follow `--background`. */
export function undo(app: App, argument: string): Promise<unknown> {
  if (argument === "--skip") return restore(app, { type: "undo", skip: true });
  const path = argument.replace(/^--background(?: +|$)/, "");
  const paths = path ? [path.replace(/^@/, "")] : undefined;
  return restore(app, { type: "undo", paths, background: path !== argument });
}

export const redo = (app: App): Promise<unknown> => restore(app, { type: "undo", redo: true });

async function goTo(app: App, point: Omit<Rewind, "type">): Promise<void> {
  const scope = await pick(app.display, { title: "What goes back?", items: [...SCOPES] });
  if (scope) await restore(app, { type: "rewind", ...point, scope });
}

async function pickTurn(
  app: App,
  title: string,
  turns: { node: TreeNode; mark: string }[],
): Promise<TreeNode | undefined> {
  if (turns.length === 0) throw new AgentError("usage", "There are no turns to go back to.");
  const items = turns.map(({ node, mark }) => {
    const files = node.files.length > 0 && plural(node.files.length, "file");
    const detail = joined(!node.current && "left", ...node.checkpoints, files, ago(node.time));
    return { label: mark + node.prompt, detail, muted: !node.current, value: node };
  });
  const initial = turns.findLastIndex(({ node }) => node.current);
  return pick(app.display, { title, items, initial });
}

/** `point` is a number of turns or the name of a checkpoint. */
export async function rewind(app: App, point: string): Promise<void> {
  app.requireIdle();
  if (point) return goTo(app, /^\d+$/.test(point) ? { turns: Number(point) } : { checkpoint: point });
  const { nodes } = await app.conversation.send({ type: "tree" });
  const turns = nodes.filter(({ current }) => current).map((node) => ({ node, mark: "" }));
  const node = await pickTurn(app, "Rewind to before which prompt?", turns);
  if (node) await goTo(app, { entry: node.before });
}

/** Depth first. The newest child carries its parent's line on, and the others are set in. */
function outline(nodes: TreeNode[]): { node: TreeNode; mark: string }[] {
  const children = Map.groupBy(nodes, ({ parent }) => parent);
  const under = (id: number, depth: number) =>
    (children.get(id) ?? []).toReversed().map((node, index) => ({ node, depth: index > 0 ? depth + 1 : depth }));
  const turns = [];
  const waiting = under(0, 0);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    turns.push({ node: next.node, mark: `${style.glyph.bar} `.repeat(next.depth) });
    waiting.push(...under(next.node.id, next.depth));
  }
  return turns;
}

export async function tree(app: App): Promise<void> {
  app.requireIdle();
  const { nodes } = await app.conversation.send({ type: "tree" });
  const node = await pickTurn(app, "Carry on after which turn?", outline(nodes));
  if (node) await goTo(app, { entry: node.end });
}

export async function checkpoint({ conversation }: App, name: string): Promise<void> {
  await conversation.send({ type: "checkpoint", name });
  conversation.transcript.note(`/rewind ${name} comes back here.`);
}

export async function fork(app: App): Promise<void> {
  app.requireIdle();
  const { conversation } = app;
  const original = shortId(conversation.state.id);
  const { id } = await conversation.send({ type: "fork" });
  await conversation.open(id, false);
  conversation.transcript.note(`Forked into session ${shortId(id)}. /resume ${original} goes back.`);
}
