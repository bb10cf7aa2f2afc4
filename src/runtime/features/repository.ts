import type { Tool } from "../../tools/tool.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

const NAMES = [
  ["repo_overview", "symbol_context", "module_context", "process_context", "impact_estimate", "code_search"],
  ["changed_scope", "changed_diff"],
].flat();

export function repository(session: Session): Feature {
  let loaded: { tools: Tool[]; save(): void } | undefined;
  async function load(): Promise<Tool[]> {
    loaded ??= (await import("../knowledge/repository-tools.ts")).repositoryTools(session);
    return loaded.tools;
  }
  return { toolGroups: () => [{ names: NAMES, load }], close: () => loaded?.save() };
}
