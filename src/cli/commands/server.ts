import type { CommandSpec, Flags } from "../command.ts";
import { JSON_FLAG, LISTEN_FLAGS, SESSION_DEFAULTS, SESSION_FLAGS } from "../flags.ts";

const WHICH_SERVER: Flags = { port: { value: "N", numeric: true, summary: "Only the server on this port" } };

export const serverCommands: CommandSpec[] = [
  {
    name: "serve",
    summary: "Serve sessions over HTTP, or one over standard input and output",
    details: `Requests need "Authorization: Bearer" with AGENT_SERVE_TOKEN or, without that, the token in the file that
is named at start-up. SIGTERM lets running turns finish for serve.drain_timeout seconds.`,
    flags: {
      ...LISTEN_FLAGS,
      stdio: { summary: "Read commands and write events, one on each line" },
      hosted: { summary: 'With --stdio: wait for an "open" line, which can bring tools' },
      ...SESSION_FLAGS,
      ...SESSION_DEFAULTS,
    },
    load: async () => (await import("../serve.ts")).serve,
  },
  {
    name: "serve status",
    summary: "List this machine's servers; exit 1 if there is none",
    flags: { ...WHICH_SERVER, ...JSON_FLAG },
    load: async () => (await import("../serve.ts")).status,
  },
  {
    name: "serve stop",
    summary: "Drain this machine's server, and wait for it to end",
    flags: WHICH_SERVER,
    load: async () => (await import("../serve.ts")).stop,
  },
  {
    name: "serve openapi",
    summary: "Print the server's OpenAPI description",
    load: async () => (await import("../serve.ts")).describe,
  },
];
