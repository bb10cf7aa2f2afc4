/** The journal's records. Paths are relative to the tree's root, or absolute outside it. */
import type { Step } from "../../workspace/version.ts";
import type { Head } from "./head.ts";

/** An inferred change happened while a command ran, and nothing else says that the command made it. */
export type Change = Step & { inferred?: true };

export type Findings = {
  steps: Change[];
  /** Changed beyond undoing: the reason for each path. */
  uncovered: Record<string, string>;
  /** Changed by someone else meanwhile. */
  skipped: string[];
};

/** Undo brings such data back, but it is no change to the project's files. */
export const isLostFromGit = ({ path, inferred }: { path: string; inferred?: boolean }): boolean =>
  !!inferred && /(?:^|\/)\.git\//.test(path);

export const noFindings = (): Findings => ({ steps: [], uncovered: {}, skipped: [] });

/** Part of what a turn changed. */
export type Changed = Findings & {
  type: "changed";
  session: string;
  turn: string;
  /** When the files held what its steps start from. */
  began: number;
  /** It was found by comparing the whole tree. */
  scanned?: true;
  /** It was no turn's work, and may well be the user's. Only an undo that asks for such changes sees it. */
  background?: true;
};

/** Background changes count as a turn beside the one during which they were found. */
export const authorOf = (turn: string, background: boolean | undefined): Pick<Changed, "turn" | "background"> =>
  background ? { turn: `${turn}+`, background } : { turn };

/** By turn: its changes that are in force, or null once there is nothing left of it to undo. */
export type Remaining = Record<string, Change[] | null>;

/** An undo, a rewind or a redo. It is written before the first file changes, and counts once it has been closed. */
export type Intent = {
  type: "restore";
  session?: string;
  steps: Step[];
  remaining: Remaining;
  /** For a redo, the time of the intent that it reverses. */
  reverses?: number;
  /** The end of the conversation that a rewind left. */
  left?: number;
};

/** Closes the intent of time `of`. Its steps are those that were made to finish or reverse one that was cut short. */
export type Closing = { type: "done" | "cancelled"; of: number; steps: Step[] };

export type RecordBody = Changed | Intent | Closing;

/** Times only grow within a journal, so they order and name its records. `root` is where the tree was. */
export type Placed<Body> = Body & Head & { time: number; root: string };
export type JournalRecord = Placed<RecordBody>;

/** All the steps that a record holds. */
export const stepsIn = (record: RecordBody): Step[] =>
  record.type === "restore"
    ? [...record.steps, ...Object.values(record.remaining).flatMap((left) => left ?? [])]
    : record.steps;
