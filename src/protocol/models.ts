export const MODEL_COMMANDS = {} as const;

export interface ModelReplies {}
