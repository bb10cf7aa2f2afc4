/** A2A 1.0 as its JSON-RPC binding carries it. */
import type { Json, JsonObject } from "../../protocol/json.ts";

export const A2A_VERSION = "1.0";
export const CARD_PATH = "/.well-known/agent-card.json";

export type TaskState = `TASK_STATE_${
  | "SUBMITTED"
  | "WORKING"
  | "COMPLETED"
  | "FAILED"
  | "CANCELED"
  | "REJECTED"
  | "INPUT_REQUIRED"
  | "AUTH_REQUIRED"}`;

/** It has one of `text`, `raw` (base64), `url` and `data`. */
export interface Part {
  text?: string;
  raw?: string;
  url?: string;
  data?: Json;
  filename?: string;
  mediaType?: string;
}

export interface A2aMessage {
  messageId: string;
  role: "ROLE_USER" | "ROLE_AGENT";
  parts: Part[];
  contextId?: string;
  taskId?: string;
}

export interface Artifact {
  artifactId: string;
  name?: string;
  parts: Part[];
}

export interface TaskStatus {
  state: TaskState;
  message?: A2aMessage;
  timestamp?: string;
}

export interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  artifacts?: Artifact[];
  history?: A2aMessage[];
  metadata?: JsonObject;
}

/** It has one of these. */
export interface StreamResponse {
  task?: Task;
  message?: A2aMessage;
  statusUpdate?: { taskId: string; contextId: string; status: TaskStatus };
  artifactUpdate?: { taskId: string; contextId: string; artifact: Artifact; append?: boolean; lastChunk?: boolean };
}

export interface AgentCard {
  name: string;
  description?: string;
  supportedInterfaces?: { url: string; protocolBinding: string; protocolVersion: string; tenant?: string }[];
  capabilities?: { streaming?: boolean };
  skills?: { id: string; name: string; description: string }[];
}

export const isAtWork = (state: TaskState): boolean =>
  state === "TASK_STATE_SUBMITTED" || state === "TASK_STATE_WORKING";
export const isWaiting = (state: TaskState): boolean => state.endsWith("_REQUIRED");

/** A file is only named: an address from another agent is never fetched. */
export function partsText(parts: readonly Part[] = [], separator = "\n"): string {
  const textOf = ({ text, data, url, filename, mediaType }: Part): string =>
    text ??
    (data === undefined ? `[File: ${[filename, mediaType, url].filter(Boolean).join(", ")}]` : JSON.stringify(data));
  return parts.map(textOf).join(separator);
}
