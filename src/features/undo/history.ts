/** What a journal's records come to: the changes that are in force, and the undos that can be reversed. */
import { byPath } from "../../workspace/version.ts";
import type { Change, Changed, Intent, JournalRecord, Placed, Remaining } from "./records.ts";

export interface TurnHistory {
  id: string;
  session: string;
  background: boolean;
  records: Placed<Changed>[];
  remaining: Change[] | null;
}

/** `previous` is what its `remaining` replaced. */
export type Restore = Placed<Intent> & { previous: Remaining; background: boolean };

/** Whose work a command is about. */
export interface Scope {
  /** Unset for all the tree's. */
  session?: string;
  /** The background changes, in place of the turns. */
  background?: boolean;
  includes(turn: TurnHistory): boolean;
}

export const WHOLE_TREE: Scope = { includes: () => true };

export class History {
  /** The turn that changed something last comes last. */
  readonly #turns = new Map<string, TurnHistory>();
  readonly #scope: Scope;
  readonly #restores: Restore[] = [];
  readonly #open = new Map<number, Placed<Intent>>();

  constructor(records: readonly JournalRecord[], scope = WHOLE_TREE) {
    this.#scope = scope;
    for (const record of records) {
      if (record.type === "changed") this.#add(record);
      else if (record.type === "restore") this.#open.set(record.time, record);
      else {
        const intent = this.#open.get(record.of);
        this.#open.delete(record.of);
        if (intent && record.type === "done") this.#restore(intent);
      }
    }
  }

  #add(record: Placed<Changed>): void {
    const { turn: id, session, steps, uncovered } = record;
    const turn = this.#turns.get(id) ?? { id, session, background: !!record.background, records: [], remaining: null };
    turn.records.push(record);
    if (steps.length + Object.keys(uncovered).length > 0) turn.remaining = (turn.remaining ?? []).concat(steps);
    this.#turns.delete(id);
    this.#turns.set(id, turn);
  }

  #restore(intent: Placed<Intent>): void {
    const previous: Remaining = {};
    for (const [id, remaining] of Object.entries(intent.remaining)) {
      const turn = this.#turns.get(id);
      if (turn) [previous[id], turn.remaining] = [turn.remaining, remaining];
    }
    const background = Object.keys(previous).some((id) => this.#turns.get(id)!.background);
    this.#restores.push({ ...intent, previous, background });
  }

  readonly #concerns = ({ session, remaining }: Intent): boolean => {
    const scope = this.#scope;
    const included = (id: string): boolean => this.#turns.has(id) && scope.includes(this.#turns.get(id)!);
    return scope.session === undefined || session === scope.session || Object.keys(remaining).some(included);
  };

  get turns(): TurnHistory[] {
    const scope = this.#scope;
    return [...this.#turns.values()].filter((turn) => turn.background === !!scope.background && scope.includes(turn));
  }

  get inForce(): TurnHistory[] {
    // A turn that removed all that it made has nothing to undo, unless someone else may have made it.
    const matters = ({ remaining, records }: TurnHistory): boolean =>
      !!remaining &&
      (byPath(remaining).size > 0 ||
        byPath(remaining.filter(({ inferred }) => !inferred)).size > 0 ||
        records.some(({ uncovered }) => Object.keys(uncovered).length > 0));
    return this.turns.filter(matters);
  }

  /** Those that were finished, oldest first. */
  get restores(): Restore[] {
    return this.#restores.filter(this.#concerns);
  }

  get redoable(): Restore | undefined {
    const reversed = new Set(this.#restores.map(({ reverses }) => reverses));
    return this.restores.findLast(({ time, reverses }) => reverses === undefined && !reversed.has(time));
  }

  /** The last one that was cut short. */
  get unfinished(): Placed<Intent> | undefined {
    return [...this.#open.values()].findLast(this.#concerns);
  }
}
