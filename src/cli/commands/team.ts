import type { CommandSpec, Flags } from "../command.ts";
import { JSON_FLAG, SESSION_FLAGS, TURN_FLAGS } from "../flags.ts";

const { attach: _attach, verify: _verify, ...LIMIT_FLAGS } = TURN_FLAGS;

const RUN_FLAGS: Flags = {
  ...SESSION_FLAGS,
  output: { value: "FORMAT", choices: ["text", "ndjson"], summary: "Progress and the report, or events" },
  ...LIMIT_FLAGS,
};

export const teamCommands: CommandSpec[] = [
  {
    name: "agents",
    summary: "List the agents that work can be given to",
    flags: JSON_FLAG,
    load: async () => (await import("../team.ts")).listAgents,
  },
  {
    name: "workflow list",
    summary: "List the saved workflows",
    flags: JSON_FLAG,
    load: async () => (await import("../team.ts")).listWorkflows,
  },
  {
    name: "workflow check",
    summary: "Check a workflow, by its name or file, without running it",
    args: "WORKFLOW",
    flags: JSON_FLAG,
    load: async () => (await import("../team.ts")).checkWorkflow,
  },
  {
    name: "workflow run",
    summary: "Run a workflow, by its name or file",
    args: "WORKFLOW [INPUT...]",
    flags: RUN_FLAGS,
    load: async () => (await import("../team.ts")).runWorkflow,
  },
  {
    name: "workflow resume",
    summary: "Carry on with the workflow of a session, by default the latest",
    args: "[ID]",
    flags: RUN_FLAGS,
    load: async () => (await import("../team.ts")).resumeWorkflow,
  },
];
