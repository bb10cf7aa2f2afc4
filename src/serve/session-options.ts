import { statSync } from "node:fs";
import { resolve } from "node:path";
import { merge } from "../config/layer.ts";
import { loadSettings, type Settings, type SettingsRequest } from "../config/settings.ts";
import { AgentError } from "../protocol/failure.ts";
import type { JsonObject } from "../protocol/json.ts";
import { SESSION_CONFIG_KEYS, type SessionRequest } from "../protocol/server.ts";
import { repositoryRoot } from "../system/paths.ts";

/** All that a server needs, beside the strand, to open a session as it was. */
export interface SessionOptions extends Omit<SessionRequest, "resume"> {
  cwd: string;
  /** The model and mode that commands chose. They outrank the server's flags, but not `config`. */
  chosen?: JsonObject;
}

/** What a request gives replaces what was there. Whatever it leaves out stays. */
export function withRequest(options: SessionOptions, request: SessionRequest): SessionOptions {
  const { interactive = options.interactive, config = options.config, spec = options.spec } = request;
  const refused = Object.keys(config ?? {}).find((key) => !SESSION_CONFIG_KEYS.includes(key));
  if (refused !== undefined) {
    const allowed = SESSION_CONFIG_KEYS.join(", ");
    throw new AgentError("usage", `Only the server can set "${refused}". A session can set: ${allowed}.`);
  }
  const cwd = resolve(options.cwd, request.cwd ?? "");
  return { ...options, cwd, interactive, config, spec };
}

export function sessionSettings(server: SettingsRequest, { cwd, config = {}, chosen = {} }: SessionOptions): Settings {
  if (cwd.includes("\0") || !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new AgentError("usage", `The server has no directory ${cwd}.`);
  }
  const overrides = [server.overrides ?? {}, chosen, config].reduce(merge);
  // --trust was said of one project.
  const trust = server.trust && repositoryRoot(cwd) === repositoryRoot(server.cwd);
  return loadSettings({ ...server, cwd, overrides, trust });
}
