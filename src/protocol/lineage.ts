export const LINEAGE_COMMANDS = {} as const;

export interface LineageReplies {}
