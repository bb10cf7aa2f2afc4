import type { CommandSpec } from "../command.ts";
import { JSON_FLAG, TURN_FLAGS } from "../flags.ts";

export const policyCommands: CommandSpec[] = [
  {
    name: "trust",
    summary: "Trust this project's config, hooks, servers and commands as they are now",
    flags: {
      list: { summary: "Only show what needs trust" },
      revoke: { summary: "Take the trust back" },
      ...JSON_FLAG,
    },
    load: async () => (await import("../policy.ts")).trust,
  },
  {
    name: "grants",
    summary: "List what you have always allowed in this project",
    flags: JSON_FLAG,
    load: async () => (await import("../policy.ts")).listGrants,
  },
  {
    name: "grants revoke",
    summary: "Take a grant back",
    args: "RULE",
    load: async () => (await import("../policy.ts")).revokeGrant,
  },
  {
    name: "config explain",
    summary: "Say what the gate would do with a command, and why, without running it",
    args: "COMMAND",
    flags: { allow: TURN_FLAGS.allow!, ...JSON_FLAG },
    load: async () => (await import("../policy.ts")).explain,
  },
  {
    name: "doctor",
    summary: "Check config, keys, the model, the sandbox and storage",
    details: "It exits with 1 if a check fails.",
    flags: JSON_FLAG,
    load: async () => (await import("../doctor.ts")).doctor,
  },
];
