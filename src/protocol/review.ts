export const REVIEW_COMMANDS = {} as const;

export interface ReviewReplies {}

export interface ReviewResultFields {}
