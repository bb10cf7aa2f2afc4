import type { FileDiff } from "./workspace.ts";

const RESTORE_FIELDS = {
  inferred: {
    enum: ["take", "leave"],
    description: "What to do with changes that are only known to have happened while a command ran. Unset, it stops.",
  },
  force: {
    type: "boolean",
    description: "Overwrites files that have changed since, and takes inferred changes. Redoing brings them back.",
  },
  anyBranch: { type: "boolean", description: "Goes on though another git branch is checked out by now." },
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
    properties: {
      redo: { type: "boolean", description: "Reverses the last undo or rewind." },
      paths: {
        type: "array",
        items: { type: "string" },
        description: "Only these, each from the last turn that changed it.",
      },
      hunks: { type: "array", items: { type: "string" }, description: "Only these hunks, by their ids in `diff`." },
      skip: { type: "boolean", description: "Counts the last turn as undone, and changes no file." },
      background: {
        type: "boolean",
        description:
          "Takes back what changed outside the turns' work: beside a server, or in a hook that is no turn's.",
      },
      anySession: { type: "boolean", description: "Takes the working tree's last turn, whichever session made it." },
      ...RESTORE_FIELDS,
    },
  },
  rewind: {
    description: "Goes back to a point, by default before the last prompt. The branch that is left stays in the tree.",
    properties: {
      ...POINT_FIELDS,
      scope: { enum: ["both", "conversation", "files"], description: "What goes back; by default both." },
      ...RESTORE_FIELDS,
    },
  },
  checkpoint: {
    description: "Names this point of the session, for `rewind` and `fork`.",
    properties: { name: { type: "string", description: "What to call it." } },
    required: ["name"],
  },
  fork: {
    description: "Copies the conversation, up to a point if one is given, into a new session. No file changes.",
    properties: POINT_FIELDS,
  },
  tree: { description: "Every turn of the session, on all its branches.", properties: {} },
  diff: { description: "What the session has changed in files, and not undone.", properties: {} },
} as const;

export interface RestoreOptions {
  inferred?: "take" | "leave";
  force?: boolean;
  anyBranch?: boolean;
  dryRun?: boolean;
}

export interface RestoreReport {
  /** False after a dry run, if it `stopped`, or if the files hold nothing to take back. Nothing has changed then. */
  applied: boolean;
  /** What has to be decided first: with `anyBranch`, `inferred` or `force`. */
  stopped?: "branch" | "inferred" | "conflicts";
  /** Whether the conversation goes to another point too. */
  conversation: boolean;
  /** Paths are relative to the project. */
  files: { path: string; action: "restore" | "delete" | "merge" }[];
  /** Files that someone else has changed since, in the same places. */
  conflicts: string[];
  /** Files that changed while a command ran, with nothing else to say that the command changed them. */
  inferred: string[];
  /** Files that stay as they are, because their snapshots are missing or damaged. */
  damaged: string[];
  /** Changes that no snapshot holds, each with the reason. */
  uncovered: string[];
  /** All of this, for a person to read. */
  summary: string;
}

/** The numbers are those of its `@@` line. A file that is new, gone or binary is one hunk. */
export interface HunkPlace {
  /** For `undo`. It stays the same until the hunk, or the old text above it, changes. */
  id: string;
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  /** If unchanged lines keep its changes apart: each of those, without context. Each can be undone alone. */
  parts?: Omit<HunkPlace, "parts">[];
}

export interface ChangedFile extends FileDiff {
  hunks: HunkPlace[];
  /** Some of it is only known to have happened while a command ran. */
  inferred?: true;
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
  diff: { files: ChangedFile[] };
}
