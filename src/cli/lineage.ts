import { existsSync } from "node:fs";
import { openSession } from "../app/open.ts";
import { undoInTree } from "../features/undo/go-back.ts";
import { History, WHOLE_TREE } from "../features/undo/history.ts";
import { Journal } from "../features/undo/journal.ts";
import { migrate } from "../features/undo/migrate.ts";
import { scopeOf } from "../features/undo/scope.ts";
import type { Command, Replies } from "../protocol/commands.ts";
import { AgentError } from "../protocol/failure.ts";
import type { RestoreOptions, RestoreReport, TreeNode } from "../protocol/lineage.ts";
import { checkpointsOf, forkStrand, turnTree, type Point } from "../strand/lineage.ts";
import { resolveId } from "../strand/tree.ts";
import { section } from "../system/lists.ts";
import { print, printJson, warn, writeError } from "../system/output.ts";
import { oneLine, plural, printable } from "../system/text.ts";
import { isTerminal } from "../tui/device/tty.ts";
import { flagValue, type Invocation } from "./command.ts";
import { readSession, withStore } from "./sessions.ts";
import { chosenSession, sessionReference, settingsOf } from "./settings.ts";
import { EXIT_CODES } from "./exit-code.ts";

/** With `save` off it works on a copy, so the session may be in use. */
async function send<Sent extends Command>(
  invocation: Invocation,
  options: { resume: string; save?: boolean },
  command: Sent,
): Promise<Replies[Sent["type"]]> {
  const session = await openSession(settingsOf(invocation), { ...options, interactive: false, hooks: false });
  return session.send(command).finally(() => session.close());
}

/** Restores run in the session's own project: from anywhere else they would be applied to the wrong files. */
async function inThisProject(invocation: Invocation, reference: string): Promise<string> {
  return withStore(invocation, async (store) => {
    const id = await resolveId(store, reference, invocation.cwd);
    const { cwd } = (await store.list({ idPrefix: id, children: true, limit: 1 }))[0]!;
    if (cwd === invocation.cwd || !existsSync(cwd)) return id;
    throw new AgentError("usage", `That session is in ${cwd}. Run this there.`);
  });
}

function pointOf(invocation: Invocation, typed: string | undefined): Point {
  const entry = flagValue(invocation, "entry");
  const counted = typed !== undefined && /^\d+$/.test(typed);
  if (counted && Number(typed) < 1) throw new AgentError("usage", "The number of turns must be at least 1.");
  return { ...(counted ? { turns: Number(typed) } : { checkpoint: typed }), entry: entry ? Number(entry) : undefined };
}

function restoreOptions({ flags }: Invocation): RestoreOptions {
  if (flags.has("all") && flags.has("certain")) throw new AgentError("usage", "Give --all or --certain, not both.");
  const inferred = flags.has("all") ? "take" : flags.has("certain") ? "leave" : undefined;
  return { inferred, force: flags.has("force"), anyBranch: flags.has("any-branch"), dryRun: flags.has("dry-run") };
}

/** Undefined unless the person at the terminal chooses. */
async function askAboutInferred({ inferred }: RestoreReport): Promise<RestoreOptions["inferred"]> {
  const list = section("These changed while a command ran, by it or by someone else", inferred).map(printable);
  await writeError(`${list.join("\n")}\nTake back [a]ll, only the [c]ertain changes, or [n]othing? `);
  const { value } = await Bun.stdin.stream().getReader().read();
  const answer = new TextDecoder().decode(value).trim().toLowerCase();
  return /^a(?:ll)?$/.test(answer) ? "take" : /^c(?:ertain)?$/.test(answer) ? "leave" : undefined;
}

/** Runs an undo or a rewind, again if it has a question that someone is there to answer, and prints its report. */
async function restore(
  invocation: Invocation,
  run: (options: RestoreOptions) => Promise<RestoreReport>,
): Promise<number> {
  const [options, json] = [restoreOptions(invocation), invocation.flags.has("json")];
  let report = await run(options);
  if (report.stopped === "inferred" && !json && !options.dryRun && isTerminal(0) && isTerminal(2)) {
    const inferred = await askAboutInferred(report);
    if (inferred) report = await run({ ...options, inferred });
  }
  await (json ? printJson(report) : print(report.summary));
  const { stopped, damaged, uncovered, files, conversation } = report;
  const powerless = uncovered.length > 0 && files.length === 0 && !conversation;
  return stopped ? EXIT_CODES.blocked : damaged.length > 0 || powerless ? 1 : 0;
}

export async function undo(invocation: Invocation): Promise<number> {
  const { args, flags } = invocation;
  const [settings, named] = [settingsOf(invocation), sessionReference(invocation)];
  const journal = Journal.of(settings);
  const hunks = flags.get("hunk");
  const [redo, skip, background] = ["redo", "skip", "background"].map((flag) => flags.has(flag));
  const request = { redo, skip, background, paths: args[0] ? args : undefined, hunks };
  if (args.includes("")) throw new AgentError("usage", "A path cannot be empty.");
  const { scope, resume } = await withStore(invocation, async (store) => {
    // The ids of hunks are those of `agent diff`, which shows one session.
    const whole = (named ?? hunks) ? await readSession(store, invocation) : undefined;
    await migrate(journal, settings, store, whole);
    const scope = whole ? scopeOf(whole.header.id, whole.entries) : WHOLE_TREE;
    const { turns, redoable } = new History(whole || request.redo ? journal.after(0) : [], scope);
    if (whole && turns.length === 0) await inThisProject(invocation, whole.header.id);
    // To reverse a rewind is to move its conversation too.
    const rewound = request.redo && redoable?.left !== undefined ? redoable.session : undefined;
    return { scope, resume: rewound && (await inThisProject(invocation, rewound).catch(() => undefined)) };
  });
  return restore(invocation, async (options) => {
    if (resume) return send(invocation, { resume }, { type: "undo", ...request, ...options });
    return undoInTree(journal, settings, scope, { ...request, ...options });
  });
}

export async function rewind(invocation: Invocation): Promise<number> {
  const { flags, args } = invocation;
  const scopes = (["conversation", "files"] as const).filter((name) => flags.has(name));
  const scope = scopes.length === 2 ? "both" : scopes[0];
  const command = { type: "rewind", scope, ...pointOf(invocation, args[0]) } as const;
  const resume = await inThisProject(invocation, chosenSession(invocation));
  return restore(invocation, (options) => send(invocation, { resume }, { ...command, ...options }));
}

export async function checkpoint(invocation: Invocation): Promise<void> {
  const [[name], json] = [invocation.args, invocation.flags.has("json")];
  if (name !== undefined) {
    const resume = await inThisProject(invocation, chosenSession(invocation));
    const reply = await send(invocation, { resume }, { type: "checkpoint", name });
    return json ? printJson(reply) : print(`Saved the checkpoint "${name}".`);
  }
  const { entries } = await withStore(invocation, (store) => readSession(store, invocation));
  const all = [...checkpointsOf(entries)].map(([name, entry]) => ({ name, entry }));
  if (json) return printJson(all);
  await (all.length > 0 ? print(all.map((one) => one.name).join("\n")) : warn("The session has no checkpoints."));
}

export async function fork(invocation: Invocation): Promise<void> {
  const point = pointOf(invocation, flagValue(invocation, "at"));
  const id = await withStore(invocation, async (store) =>
    forkStrand(store, await readSession(store, invocation, invocation.args[0]), point, invocation.cwd),
  );
  await (invocation.flags.has("json") ? printJson({ id }) : print(id));
}

/** The current branch runs down the left edge. Each branch that was left is indented where it parts. */
function drawTree(nodes: readonly TreeNode[]): string {
  const children = Map.groupBy(nodes, ({ parent }) => parent);
  const lines: string[] = [];
  const draw = (siblings: TreeNode[] | undefined, depth: number): void => {
    while (siblings) {
      const main = siblings.find((node) => node.current) ?? (depth > 0 ? siblings.at(-1) : undefined);
      for (const other of siblings) if (other !== main) draw([other], depth + 1);
      if (!main) return;
      const files = main.files.length > 0 ? ` (${plural(main.files.length, "file")})` : "";
      const names = main.checkpoints.map((name) => ` [${name}]`).join("");
      lines.push(
        `${"| ".repeat(depth)}${main.current ? "*" : "o"} ${main.end}  ${oneLine(main.prompt, 70)}${files}${names}`,
      );
      siblings = children.get(main.id);
    }
  };
  draw(children.get(0), 0);
  return lines.join("\n");
}

export async function tree(invocation: Invocation): Promise<void> {
  const nodes = turnTree(await withStore(invocation, (store) => readSession(store, invocation, invocation.args[0])));
  await (invocation.flags.has("json") ? printJson(nodes) : print(drawTree(nodes)));
}

export async function diff(invocation: Invocation): Promise<void> {
  const resume = chosenSession(invocation, invocation.args[0]);
  const { files } = await send(invocation, { resume, save: false }, { type: "diff" });
  if (invocation.flags.has("json")) return printJson(files);
  if (files.length === 0) return warn("The session has changed no files.");
  for (const { path, patch } of files) await print(`--- a/${path}\n+++ b/${path}\n${patch}`.replace(/\n$/, ""));
}
