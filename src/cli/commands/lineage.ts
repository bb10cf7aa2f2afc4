import type { CommandSpec, Flags } from "../command.ts";
import { JSON_FLAG, SESSION_FLAGS } from "../flags.ts";

const COMMON: Flags = { ...SESSION_FLAGS, ...JSON_FLAG };
const RESTORING: Flags = {
  force: { summary: "Overwrite later changes that conflict; a redo brings them back" },
  "dry-run": { short: "n", summary: "Say what would happen, and change nothing" },
};
const ENTRY: Flags = { entry: { value: "ID", numeric: true, summary: "Go to an entry that 'agent tree' shows" } };
const CONFLICTS = "If later changes conflict, nothing is changed and the exit code is 4.";

const lineage = () => import("../lineage.ts");

export const lineageCommands: CommandSpec[] = [
  {
    name: "undo",
    summary: "Take back the last turn's changes to files",
    details: `Changes made through the shell are included, and yours are kept. ${CONFLICTS}`,
    flags: { redo: { summary: "Reverse the last undo or rewind" }, ...RESTORING, ...COMMON },
    load: async () => (await lineage()).undo,
  },
  {
    name: "rewind",
    summary: "Go back N turns, by default one, or to a checkpoint",
    args: "[N|CHECKPOINT]",
    details: `The conversation and the files both go back, unless a flag names one. ${CONFLICTS}`,
    flags: {
      conversation: { summary: "Only the conversation" },
      files: { summary: "Only the files" },
      ...ENTRY,
      ...RESTORING,
      ...COMMON,
    },
    load: async () => (await lineage()).rewind,
  },
  {
    name: "checkpoint",
    summary: "Name this point of a session, or list the names",
    args: "[NAME]",
    flags: COMMON,
    load: async () => (await lineage()).checkpoint,
  },
  {
    name: "fork",
    summary: "Copy a session, by default the latest, and print the new id",
    args: "[ID]",
    flags: {
      at: { value: "N|CHECKPOINT", summary: "Leave out the last N turns, or stop at a checkpoint" },
      ...ENTRY,
      ...COMMON,
    },
    load: async () => (await lineage()).fork,
  },
  {
    name: "tree",
    summary: "Show a session's turns, on all its branches",
    args: "[ID]",
    flags: COMMON,
    load: async () => (await lineage()).tree,
  },
  {
    name: "diff",
    summary: "Show what a session has changed in files",
    args: "[ID]",
    flags: COMMON,
    load: async () => (await lineage()).diff,
  },
];
