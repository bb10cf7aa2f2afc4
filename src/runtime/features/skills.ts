import { skimDefinition } from "../../context/definitions.ts";
import { findSkills, listSkills, skillText, type Template } from "../../context/skills.ts";
import type { Feature } from "../feature.ts";
import { offers, reported, roomFor } from "../knowledge/support.ts";
import type { Session } from "../session.ts";

export function skills(session: Session): Feature {
  const all = (): Template[] => reported(session, findSkills(session.settings));
  const forModel = (): Template[] => all().filter((skill) => !skill.manual);
  return {
    async instructions() {
      const found = offers(session, "skill") ? reported(session, findSkills(session.settings, skimDefinition)) : [];
      const listed = found.filter((skill) => !skill.manual && skill.source !== "built-in");
      return { skills: listed.length > 0 ? listSkills(listed, await roomFor(session, "skills")) : "" };
    },
    toolGroups: () => [
      { names: ["skill"], load: async () => [(await import("../../tools/skill.ts")).skillTool(forModel, skillText)] },
    ],
    slashCommands: async () => (await import("../knowledge/slash-commands.ts")).customCommands(session, all()),
  };
}
