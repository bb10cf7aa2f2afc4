import type { CommandSpec, Flags } from "../command.ts";
import { JSON_FLAG, SESSION_FLAGS } from "../flags.ts";

const COMMON_FLAGS: Flags = { ...SESSION_FLAGS, ...JSON_FLAG };
const RESTORE_FLAGS: Flags = {
  all: { summary: "Also take back what is only known to have changed while a command ran" },
  certain: { summary: "Take back only what the agent is known to have changed" },
  force: { summary: "As --all, and overwrite later changes that conflict; a redo brings them back" },
  "any-branch": { summary: "Go on though another git branch is checked out by now" },
  "dry-run": { short: "n", summary: "Say what would happen, and change nothing" },
};
const ENTRY_FLAG: Flags = { entry: { value: "ID", numeric: true, summary: "Go to an entry that 'agent tree' shows" } };
const CONFLICTS = `Nothing is changed, and the exit code is 4, if later changes conflict, if the branch has changed, or if
some changes may be someone else's and there is no terminal to ask.`;

const lineage = () => import("../lineage.ts");

export const sessionCommands: CommandSpec[] = [
  {
    name: "sessions",
    summary: "List this project's sessions",
    flags: {
      all: { summary: "List those of every project" },
      limit: { value: "N", numeric: true, summary: "List at most N" },
      offset: { value: "N", numeric: true, summary: "Skip the newest N" },
      ...JSON_FLAG,
    },
    load: async () => (await import("../sessions.ts")).list,
  },
  {
    name: "sessions show",
    summary: "Show a session's context, tokens and cost",
    args: "[ID]",
    flags: { ...SESSION_FLAGS, ...JSON_FLAG },
    load: async () => (await import("../sessions.ts")).show,
  },
  {
    name: "sessions import",
    summary: "Bring in a session of Claude Code, Codex or pi, by default this project's latest",
    args: "[FILE]",
    details: "It prints the new session's id. The original is only read.",
    flags: JSON_FLAG,
    load: async () => (await import("../session-import.ts")).importSession,
  },
  {
    name: "sessions copy",
    summary: "Copy sessions, by default all, from one store to another",
    args: "[ID...]",
    details: "A copy that is already there is brought up to date. The source is never changed.",
    flags: {
      from: { value: "STORE", summary: "The source, by default the configured store" },
      to: { value: "STORE", summary: "The destination, by default the configured store" },
    },
    load: async () => (await import("../session-store.ts")).copySessions,
  },
  {
    name: "sessions prune",
    summary: "Delete sessions, with their snapshots and saved output",
    args: "[ID...]",
    details: `Name the sessions, or choose among this project's with --older-than, --keep or both. One that is open stays,
and the exit code is then 1. This cannot be undone.`,
    flags: {
      "older-than": { value: "DAYS", numeric: true, summary: "Those that have not been used for this long" },
      keep: { value: "N", numeric: true, summary: "All but each project's newest N" },
      all: { summary: "Choose among those of every project" },
      "dry-run": { short: "n", summary: "List them, and delete nothing" },
      ...JSON_FLAG,
    },
    load: async () => (await import("../session-store.ts")).prune,
  },
  {
    name: "export",
    summary: "Print a session, by default the latest, as a document",
    args: "[ID]",
    flags: {
      ...SESSION_FLAGS,
      format: {
        value: "FORMAT",
        choices: ["markdown", "md", "json", "html", "atif"],
        summary: "The format, by default Markdown",
      },
      ...JSON_FLAG,
      output: { value: "FILE", short: "o", summary: "Write to a file" },
    },
    load: async () => (await import("../sessions.ts")).exportSession,
  },
  {
    name: "undo",
    summary: "Undo the last turn's changes to files",
    args: "[PATH...]",
    details: `Changes made through the shell are included, and yours are kept. ${CONFLICTS}`,
    flags: {
      redo: { summary: "Reverse the last undo or rewind" },
      hunk: { value: "ID", multiple: true, summary: "Only this hunk, as 'agent diff --json' names it" },
      skip: { summary: "Count the last turn as undone, and change no file" },
      background: { summary: "Take back what changed beside a server, or in a hook that is no turn's" },
      ...RESTORE_FLAGS,
      ...COMMON_FLAGS,
    },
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
      ...ENTRY_FLAG,
      ...RESTORE_FLAGS,
      ...COMMON_FLAGS,
    },
    load: async () => (await lineage()).rewind,
  },
  {
    name: "checkpoint",
    summary: "Save a named checkpoint in a session, or list its checkpoints",
    args: "[NAME]",
    flags: COMMON_FLAGS,
    load: async () => (await lineage()).checkpoint,
  },
  {
    name: "fork",
    summary: "Copy a session, by default the latest, and print the new id",
    args: "[ID]",
    flags: {
      at: { value: "N|CHECKPOINT", summary: "Leave out the last N turns, or stop at a checkpoint" },
      ...ENTRY_FLAG,
      ...COMMON_FLAGS,
    },
    load: async () => (await lineage()).fork,
  },
  {
    name: "tree",
    summary: "Show a session's turns, on all its branches",
    args: "[ID]",
    flags: COMMON_FLAGS,
    load: async () => (await lineage()).tree,
  },
  {
    name: "diff",
    summary: "Show what a session has changed in files",
    args: "[ID]",
    flags: COMMON_FLAGS,
    load: async () => (await lineage()).diff,
  },
];
