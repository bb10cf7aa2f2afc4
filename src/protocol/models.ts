export const WIRES = ["anthropic-messages", "openai-chat", "openai-responses", "gemini", "ollama"] as const;
export type WireName = (typeof WIRES)[number];

/** From least to most. */
export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

export const MODEL_COMMANDS = {} as const;

export interface ModelReplies {}
