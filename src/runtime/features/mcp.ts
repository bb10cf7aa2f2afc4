import { configuredServers, type ConfiguredServer } from "../../links/mcp/configured.ts";
import type { User } from "../../links/mcp/elicitation.ts";
import type { Hub } from "../../links/mcp/hub.ts";
import type { Tool } from "../../tools/tool.ts";
import type { Feature, SlashCommand } from "../feature.ts";
import type { Session } from "../session.ts";

interface Shared {
  servers: ConfiguredServer[];
  hub?: Promise<Hub>;
}

/** By root session. */
const shared = new WeakMap<Session, Shared>();

async function openHub(root: Session, servers: ConfiguredServer[]): Promise<Hub> {
  const { Hub } = await import("../../links/mcp/hub.ts");
  const { openInBrowser } = await import("../../links/web/browser.ts");
  const { settings, redactor, parts } = root;
  const user: User = {
    ask: async (question, signal) => (await root.ask({ type: "question", ...question }, signal))?.answers ?? [],
    browse(url) {
      root.notice(`Open ${url}`, "info");
      openInBrowser(url, settings.env);
    },
  };
  const warn = (message: string): void => root.warnOnce(message);
  return new Hub(servers, { settings, redactor, user: parts.interactive ? user : undefined }, warn);
}

export function mcp(session: Session): Feature {
  const { root } = session;
  const servers = (): ConfiguredServer[] => shared.get(root)?.servers ?? [];
  const hub = (): Promise<Hub> => (shared.get(root)!.hub ??= openHub(root, servers()));
  const toldOf = new Set<string>();

  async function load(name: string, signal: AbortSignal): Promise<Tool[]> {
    const { tools, failure } = await (await hub()).offer(name, signal);
    if (failure && !toldOf.has(failure)) {
      toldOf.add(failure);
      session.note(`Some tools are unavailable. ${failure}`);
    }
    return tools;
  }

  const status: SlashCommand = {
    name: "mcp",
    description: "Show the MCP servers, or connect to one anew",
    usage: "[server]",
    run: async (name, { signal }) => ({ answer: await (await hub()).report(name.trim(), signal) }),
  };

  const prompts = ({ name }: ConfiguredServer): SlashCommand => ({
    name: `mcp:${name}`,
    description: `List the prompts of ${name}, or run one`,
    usage: "[prompt] [arguments]",
    run: async (text, { signal }) => (await hub()).prompt(name, text, signal),
  });

  return {
    open() {
      if (session !== root) return;
      const found = configuredServers(session.settings);
      for (const problem of found.problems) session.notice(problem);
      shared.set(root, { servers: found.servers.filter(({ enabled }) => enabled) });
    },
    toolGroups: () => servers().map(({ name }) => ({ names: [`${name}__*`], load: (signal) => load(name, signal) })),
    slashCommands: () => (servers().length > 0 ? [status, ...servers().map(prompts)] : []),
    close: async () => (await shared.get(session)?.hub)?.close(),
  };
}
