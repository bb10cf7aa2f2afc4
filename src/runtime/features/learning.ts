import type { Feature } from "../feature.ts";
import type { Watcher } from "../knowledge/episodes.ts";
import type { Session } from "../session.ts";

function watching(session: Session): Feature {
  let watcher: Watcher | undefined;
  return {
    async prepare(_turn, { text }, { source }) {
      if (source === "prompt") watcher = (await import("../knowledge/episodes.ts")).watchTurn(session, text);
    },
    beforeTool: (...args) => watcher?.beforeTool(...args),
    afterTool: (...args) => watcher?.afterTool(...args),
    async afterTurn(turn) {
      await watcher?.afterTurn(turn);
      watcher = undefined;
    },
  };
}

export function learning(session: Session): Feature {
  const { settings, parts } = session;
  return {
    ...(settings.config.learning.enabled && parts.save ? watching(session) : {}),
    toolGroups: () => [
      { names: ["draft_skill"], load: async () => [(await import("../knowledge/drafts.ts")).draftTool(session)] },
    ],
    slashCommands: () => [
      {
        name: "learn",
        usage: "[show|trust|reject|rollback|promote NAME]",
        description: "Review proposed skills and commands",
        async run(argument) {
          return { answer: await (await import("../../context/learn-command.ts")).learnCommand(settings, argument) };
        },
      },
    ],
  };
}
