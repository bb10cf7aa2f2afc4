import { changedDiff } from "../../tools/changed-diff.ts";
import { changedScope } from "../../tools/changed-scope.ts";
import { codeSearch } from "../../tools/code-search.ts";
import { impactEstimate } from "../../tools/impact-estimate.ts";
import { moduleContext } from "../../tools/module-context.ts";
import { processContext } from "../../tools/process-context.ts";
import { repoOverview } from "../../tools/repo-overview.ts";
import { symbolContext } from "../../tools/symbol-context.ts";
import type { Tool } from "../../tools/tool.ts";
import { RepoIndex } from "../../workspace/index/repo-index.ts";
import { languageServers } from "../features/lsp.ts";
import type { Session } from "../session.ts";

const indexes = new WeakMap<Session, RepoIndex>();

/** Child agents in the same project share its index. That of a passing worktree is never saved. */
export function repositoryTools(session: Session): { tools: Tool[]; save(): void } {
  const inProject = session.settings.cwd === session.root.settings.cwd;
  const index = indexes.getOrInsertComputed(inProject ? session.root : session, () => new RepoIndex(session.settings));
  const repository = { index, navigator: () => languageServers(session) };
  const indexed = [repoOverview, symbolContext, moduleContext, processContext, impactEstimate, codeSearch];
  return {
    tools: [...indexed.map((make) => make(repository)), changedScope, changedDiff],
    save: () => (inProject && session.parts.save ? index.save() : undefined),
  };
}
