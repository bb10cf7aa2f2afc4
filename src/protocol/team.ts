export const TEAM_COMMANDS = {} as const;

export interface TeamReplies {}

export type TeamEvent = { type: "workflow" };

export interface TeamResultFields {}
