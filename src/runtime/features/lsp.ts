import type { Before, LanguageServers } from "../../links/lsp/servers.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

const started = new WeakMap<Session, Promise<LanguageServers>>();

/** Undefined if none is configured. A child shares its parent's, unless it works somewhere else. */
export async function languageServers(session: Session): Promise<LanguageServers | undefined> {
  const { settings, parent } = session;
  if (settings.safeMode || settings.config.lsp.length === 0) return undefined;
  if (parent?.settings.cwd === settings.cwd) return languageServers(parent);
  if (!started.has(session)) {
    const warn = (message: string): void => session.notice(message);
    const loading = import("../../links/lsp/servers.ts");
    started.set(
      session,
      loading.then(({ LanguageServers }) => new LanguageServers(settings, warn)),
    );
  }
  return started.get(session);
}

/** Adds the diagnostics that an edit has brought to its result. */
export function lsp(session: Session): Feature {
  if (session.settings.config.lsp.length === 0) return {};
  // Calls that write run one at a time.
  let before: Before | undefined;
  return {
    async beforeTool(_turn, { effects }) {
      before = effects.writes && (await languageServers(session))?.remember(effects.writes);
    },
    async afterTool(turn, { effects }, result) {
      const servers = await languageServers(session);
      if (!servers || !result.ok) return;
      if (session.mode !== "plan") for (const path of effects.reads ?? []) servers.warm(path);
      if (!before || !effects.writes) return;
      const found = await servers.diagnose(before, turn.signal, (late) => session.note(late));
      if (found) result.output += `\n\n${found}`;
    },
    close: async () => (await started.get(session))?.close(),
  };
}
