/** What both roles need to know of the Model Context Protocol. */
import type { Json, JsonObject } from "../../protocol/json.ts";
import type { RpcPeer } from "../../system/jsonrpc.ts";

/** Stateless: every request says who asks, and in which revision. */
export const MODERN_VERSION = "2026-07-28";
/** Those that begin with `initialize`, newest first. */
export const LEGACY_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

export const META_VERSION = "io.modelcontextprotocol/protocolVersion";
export const META_CLIENT = "io.modelcontextprotocol/clientInfo";
export const META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

export const HEADER_MISMATCH = -32020;
export const MISSING_CAPABILITY = -32021;
export const UNSUPPORTED_VERSION = -32022;

export const CANCELLATION = { method: "notifications/cancelled", key: "requestId", silent: true };

export interface Greeting {
  protocolVersion?: string;
  supportedVersions?: string[];
  capabilities?: { tools?: object; resources?: object; prompts?: object };
  instructions?: string;
}

export interface ListedTool {
  name: string;
  title?: string;
  description?: string;
  inputSchema?: Json;
}

export interface ListedResource {
  name: string;
  uri?: string;
  uriTemplate?: string;
  description?: string;
}

export interface ListedPrompt {
  name: string;
  description?: string;
  arguments?: { name: string; required?: boolean }[];
}

/** A content block, or the contents of a resource. */
export interface Content {
  type?: string;
  text?: string;
  data?: string;
  blob?: string;
  mimeType?: string;
  uri?: string;
  name?: string;
  resource?: Content;
}

export interface CallResult {
  content?: Content[];
  structuredContent?: Json;
  isError?: boolean;
}

export interface InputRequired {
  resultType?: string;
  inputRequests?: Record<string, { method: string; params?: JsonObject }>;
  requestState?: string;
}

export interface Transport {
  readonly peer: RpcPeer;
  /** The revision in use, for a transport that has to name it. */
  version?: string | undefined;
  /** Opens the channel for what a server sends unasked, where that is a separate one. */
  listen?(): Promise<void>;
  stop(): Promise<void>;
}
