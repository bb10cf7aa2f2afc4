/** Undo and redo in a working tree. They need no session. */
import { basename, dirname, join, resolve } from "node:path";
import type { Settings } from "../../config/settings.ts";
import type { CommandOf } from "../../protocol/commands.ts";
import { AgentError } from "../../protocol/failure.ts";
import type { RestoreReport } from "../../protocol/lineage.ts";
import { displayPath } from "../../system/paths.ts";
import { fromSpelledOut } from "../../system/raw-names.ts";
import { plural } from "../../system/text.ts";
import { realTarget } from "../../workspace/resolve.ts";
import { History, type Scope } from "./history.ts";
import { planHunks } from "./hunks.ts";
import type { Journal } from "./journal.ts";
import { planPaths, planRedo, planUndo } from "./plans.ts";
import type { JournalRecord } from "./records.ts";
import { recover } from "./recover.ts";
import { shownFrom } from "./report.ts";
import { Store } from "./store.ts";
import { Transaction, type Plan } from "./transaction.ts";

const BACKGROUND_HINT = 'Files have changed beside a job or a hook: see "agent undo --background".';

export type UndoRequest = Omit<CommandOf<"undo">, "type">;

/** Runs `work` on all the journal's records, those that killed turns owed included, while nobody adds to them. */
export function withRecords<Result>(
  journal: Journal,
  settings: Settings,
  work: (records: JournalRecord[], running: Set<string>) => Result | Promise<Result>,
): Promise<Result> {
  return journal.exclusively(async () => {
    const running = await recover(journal, settings);
    return work(journal.after(0), running);
  });
}

export function requireEnded({ remaining }: Plan, running: ReadonlySet<string>): void {
  if (!Object.keys(remaining).some((turn) => running.has(turn))) return;
  const message = "The turn that changed files last is still running. Wait for it, or name another session.";
  throw new AgentError("busy", message, { retryable: true });
}

function planOf(history: History, journal: Journal, settings: Settings, request: UndoRequest): Plan {
  const { redo, skip, paths, hunks } = request;
  if (redo) return planRedo(history);
  if (hunks) return planHunks(history, new Store(settings), hunks);
  if (!paths) return planUndo(history, skip);
  const inTree = (typed: string): string => {
    const path = resolve(settings.cwd, fromSpelledOut(typed));
    return displayPath(
      journal.root,
      typed === "." ? realTarget(path) : join(realTarget(dirname(path)), basename(path)),
    );
  };
  return planPaths(history, paths.map(inTree), (path) => shownFrom(journal.root, realTarget(settings.cwd), path));
}

/** `tipOf` says where the conversation goes, for a redo of a rewind. */
export async function undoInTree(
  journal: Journal,
  settings: Settings,
  scope: Scope,
  request: UndoRequest,
  tipOf?: (history: History) => number | undefined,
): Promise<RestoreReport & { tip?: number }> {
  const { redo = false, skip, paths, hunks, background } = request;
  if ([redo, skip, paths, hunks].filter(Boolean).length > 1 || paths?.length === 0 || hunks?.length === 0) {
    throw new AgentError("usage", "Give at most one of redo, skip, some paths and some hunks.");
  }
  if (!journal.exists)
    throw new AgentError("not_found", `There is nothing to ${redo ? "redo" : "undo"} in ${journal.root}.`);
  return withRecords(journal, settings, (records, running) => {
    const history = new History(records, { ...scope, background });
    const transaction = new Transaction(journal, settings, request);
    const { unfinished } = history;
    const next = redo ? history.redoable : history.inForce.at(-1)?.records.at(-1);
    if (unfinished && unfinished.time > (next?.time ?? 0) && !skip) {
      // Asking for part of a turn says nothing about which way it should go.
      if (!paths && !hunks) return transaction.resume(unfinished, redo === (unfinished.reverses !== undefined));
      throw new AgentError("usage", "An undo or a redo was cut short. Run one of them by itself first.");
    }
    const { size } = journal.damaged;
    const damage = size > 0 ? `\nDamage to ${journal.file} hides ${plural(size, "record")} of changes.` : "";
    if (damage && !next) throw new AgentError("not_found", `There is nothing to ${redo ? "redo" : "undo"}.${damage}`);
    const planned = (): Plan => {
      try {
        return planOf(history, journal, settings, request);
      } catch (error) {
        const others = redo || background ? [] : new History(records, { ...scope, background: true }).inForce;
        if (!(error instanceof AgentError && error.code === "not_found" && others.length > 0)) throw error;
        throw new AgentError("not_found", `${error.message} ${BACKGROUND_HINT}`);
      }
    };
    const plan = { ...planned(), session: scope.session, tip: tipOf?.(history) };
    requireEnded(plan, running);
    const report = transaction.run(plan);
    return { ...report, summary: report.summary + damage, tip: plan.tip };
  });
}
