import type { FileDiff } from "./workspace.ts";

const RESTORE_FIELDS = {
  force: { type: "boolean", description: "Overwrites files that have changed since. Redoing brings them back." },
  dryRun: { type: "boolean", description: "Says what would happen, and changes nothing." },
} as const;

const POINT_FIELDS = {
  turns: { type: "integer", minimum: 1, description: "Before the Nth prompt from the end." },
  checkpoint: { type: "string", description: "At a checkpoint, by its name." },
  entry: { type: "integer", minimum: 0, description: "At an entry on any branch: `before` or `end` of a tree node." },
} as const;

export const LINEAGE_COMMANDS = {
  undo: {
    description: "Takes back the last turn's changes to files. The conversation stays, and the model is told.",
    properties: { redo: { type: "boolean", description: "Reverses the last undo or rewind." }, ...RESTORE_FIELDS },
  },
  rewind: {
    description: "Goes back to a point, by default before the last prompt. The branch that is left stays in the tree.",
    properties: { ...POINT_FIELDS, scope: { enum: ["both", "conversation", "files"] }, ...RESTORE_FIELDS },
  },
  checkpoint: {
    description: "Names this point of the session, for `rewind` and `fork`.",
    properties: { name: { type: "string" } },
    required: ["name"],
  },
  fork: {
    description: "Copies the conversation, up to a point if one is given, into a new session. No file changes.",
    properties: POINT_FIELDS,
  },
  tree: { description: "Every turn of the session, on all its branches.", properties: {} },
  diff: { description: "What the session has changed in files, and not undone.", properties: {} },
} as const;

export interface RestoreReport {
  /** False after a dry run, or if there are conflicts and no `force`. Nothing has changed then. */
  applied: boolean;
  /** Whether the conversation goes to another point too. */
  conversation: boolean;
  /** Paths are relative to the project. */
  files: { path: string; action: "restore" | "delete" | "merge" }[];
  /** Files that someone else has changed since, in the same places. */
  conflicts: string[];
  /** Changes that no snapshot holds, each with the reason. */
  uncovered: string[];
  /** All of this, for a person to read. */
  summary: string;
}

/** One turn. Those with `current` set are the conversation as it stands, in order. */
export interface TreeNode {
  /** The entry of its prompt. */
  id: number;
  /** The turn before it; 0 for none. */
  parent: number;
  /** The entries to rewind to, to be just before this turn or just after it. */
  before: number;
  end: number;
  time: number;
  prompt: string;
  files: string[];
  /** Checkpoints that were made after it. */
  checkpoints: string[];
  current: boolean;
}

export interface LineageReplies {
  undo: RestoreReport;
  /** `prompt` is the first one that was taken back, for the user to edit. */
  rewind: RestoreReport & { prompt?: string };
  checkpoint: { entry: number };
  fork: { id: string };
  tree: { nodes: TreeNode[] };
  diff: { files: FileDiff[] };
}
