import type { Authorize } from "../../links/web/fetch-tool.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

export function web(session: Session): Feature {
  const { settings, workspace } = session;
  const { search_url: address } = settings.config.web;
  const authorize: Authorize = (tool, id, args) =>
    session.authorize(session.turns.current!, { id, tool, args, effects: tool.effects(args, workspace) });
  const loadFetch = async () => [(await import("../../links/web/fetch-tool.ts")).webFetch(settings, authorize)];
  const loadSearch = async () => [(await import("../../links/web/search-tool.ts")).webSearch(settings, address!)];
  return {
    toolGroups: () => [
      { names: ["web_fetch"], load: loadFetch },
      ...(address ? [{ names: ["web_search"], load: loadSearch }] : []),
    ],
  };
}
