export const WORKSPACE_COMMANDS = {} as const;

export interface WorkspaceReplies {}
