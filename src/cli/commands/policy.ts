import type { CommandSpec } from "../command.ts";
import { JSON_FLAG } from "../flags.ts";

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
];
