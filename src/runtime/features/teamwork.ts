import type { Team } from "../../team/team.ts";
import { TEAM_TOOL_NAMES } from "../../team/tool-names.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";
import { loadCrew } from "./delegation.ts";

/** The root's part in a team. Those that it spawns get theirs from the team itself. */
export function teamwork(session: Session): Feature {
  let loading: Promise<Team> | undefined;
  const load = async (): Promise<Team> => new (await import("../../team/team.ts")).Team(await loadCrew(session));
  const team = (): Promise<Team> => (loading ??= load());
  const ifSpawned = <Result>(work: (team: Team) => Promise<Result>) =>
    session.strand.state.team ? team().then(work) : undefined;

  return {
    toolGroups: () => [
      {
        names: TEAM_TOOL_NAMES,
        load: async () => (await import("../../team/team-tools.ts")).teamTools(await team(), session),
      },
      {
        names: ["worktree_create", "worktree_remove"],
        load: async () => (await import("../../team/worktrees.ts")).worktreeTools(session, (await team()).roster),
      },
    ],
    beforeStep: () => ifSpawned((all) => all.beforeStep(session)),
    beforeStop: (turn) => ifSpawned((all) => all.beforeStop(session, turn)),
    afterTurn: () => ifSpawned((all) => all.dismiss(session)),
  };
}
