export const POLICY_COMMANDS = {} as const;

export interface PolicyReplies {}
