/** Which of the journal's changes an undo, a redo or a rewind takes back. */
import { AgentError } from "../../protocol/failure.ts";
import { touchesContent } from "../../workspace/version.ts";
import { History, type Scope, type TurnHistory } from "./history.ts";
import type { Change, JournalRecord, Remaining } from "./records.ts";
import { isUnder } from "./scan.ts";
import { ancestorsOf, type Plan } from "./transaction.ts";

export function planUndo(history: History, skip: boolean | undefined): Plan {
  const turn = history.inForce.at(-1);
  if (!turn) throw new AgentError("not_found", "There is nothing to undo.");
  const [changes, { records }] = [skip ? [] : turn.remaining!, turn];
  return { changes, records, head: records.at(-1), remaining: { [turn.id]: null }, mustChange: changes.length > 0 };
}

/** What is left of a turn without the changes at or below `paths`, and those, with the directories above them. */
export function split(turn: TurnHistory, paths: ReadonlySet<string>): { taken: Change[]; left: Change[] | null } {
  const { named = [], others = [] } = Object.groupBy(turn.remaining!, ({ path }) =>
    isUnder(paths, path) ? "named" : "others",
  );
  const above = new Set(named.flatMap(({ path }) => ancestorsOf(path)));
  const isParent = (change: Change): boolean => above.has(change.path) && !touchesContent(change);
  const needed = new Set(others.filter((change) => !isParent(change)).flatMap(({ path }) => ancestorsOf(path)));
  const left = others.filter((change) => !isParent(change) || needed.has(change.path));
  // Naming a path is as good as confirming it.
  const taken = [...named, ...others.filter(isParent)].map(({ path, before, after }) => ({ path, before, after }));
  return { taken, left: left.length > 0 ? left : null };
}

/** For each path, the last turn that changed it. */
export function planPaths(history: History, paths: readonly string[], show: (path: string) => string): Plan {
  const turns = history.inForce;
  const byTurn = Map.groupBy(paths, (path) => {
    const only = new Set([path]);
    const turn = turns.findLast(({ remaining }) => remaining!.some((change) => isUnder(only, change.path)));
    if (turn) return turn;
    throw new AgentError("not_found", `There is nothing to undo in ${show(path)}.`);
  });
  const plan: Plan = { changes: [], records: [], remaining: {}, mustChange: true };
  for (const turn of turns.filter((one) => byTurn.has(one))) {
    const { taken, left } = split(turn, new Set(byTurn.get(turn)));
    Object.assign(plan, { changes: plan.changes.concat(taken), head: turn.records.at(-1) });
    plan.remaining[turn.id] = left;
  }
  return plan;
}

export function planRedo({ redoable }: History): Plan {
  if (!redoable) throw new AgentError("not_found", "There is nothing to redo.");
  const { steps, previous, time } = redoable;
  return { changes: steps, records: [], head: redoable, remaining: previous, reverses: time };
}

/** Reverses all that has happened to the scope's changes after the time `seen`, undos included. */
export function planRewind(all: readonly JournalRecord[], scope: Scope, seen: number): Plan {
  const [now, then] = [all, all.filter(({ time }) => time <= seen)].map((records) => new History(records, scope));
  const records = now!.turns.flatMap((turn) => turn.records).filter(({ time }) => time > seen);
  const restores = now!.restores.filter(({ time, background }) => time > seen && !background);
  const later = [...records, ...restores].sort((a, b) => a.time - b.time);
  const earlier = new Map(then!.turns.map(({ id, remaining }) => [id, remaining]));
  const remaining: Remaining = {};
  for (const { id, remaining: current } of now!.turns) {
    if (!Bun.deepEquals(current, earlier.get(id) ?? null)) remaining[id] = earlier.get(id) ?? null;
  }
  const head = later.findLast(({ steps }) => steps.length > 0);
  return { changes: later.flatMap(({ steps }) => steps), records, head, remaining };
}
