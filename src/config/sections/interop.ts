import * as v from "valibot";
import { described, list, off, on, positiveCount, seconds, section, strings, text } from "../fields.ts";

const localAgent = v.strictObject({
  command: described("The program.", v.optional(text)),
  args: v.optional(v.array(v.string())),
  env: described("Variables beside those of its allowlist.", strings),
  mode: described("The id of the mode in which it asks before it acts.", v.optional(text)),
  startup_timeout: described("Seconds to start and open a session.", v.optional(seconds, 60)),
});

export const remoteAgent = v.pipe(
  v.strictObject({
    name: described(
      "It is delegated to as a2a/NAME.",
      v.pipe(
        v.string(),
        v.check((name) => /^\w[\w-]{0,63}$/.test(name), "a name is up to 64 letters, digits, - and _"),
      ),
    ),
    url: described("Its card, or the address that has the card under /.well-known.", text),
    description: described("What the model is told about it.", v.optional(v.string())),
    enabled: on,
    allow_private: described("It may be at a private or loopback address.", off),
    allow_http: described("It may be reached without TLS, beyond this machine.", off),
    token_env: described("The variable that holds a bearer token.", v.optional(text)),
    token_url: described("The token endpoint, for OAuth client credentials.", v.optional(text)),
    client_id: v.optional(text),
    client_secret_env: described("The variable that holds the client's secret.", v.optional(text)),
    scopes: list(text),
    resource: described("The resource indicator to ask a token for.", v.optional(text)),
    timeout: described("Seconds that it may stay silent.", v.optional(seconds, 600)),
  }),
  v.check(
    ({ token_env, token_url, client_id, client_secret_env }) =>
      token_url ? Boolean(client_id && client_secret_env && !token_env) : !client_id && !client_secret_env,
    "token_url, client_id and client_secret_env go together, and not with token_env",
  ),
);

export const interopSections = {
  acp: described("Outside agents, used as acp/NAME.", v.optional(v.record(v.string(), localAgent), {})),
  codex_cli: described("The program behind codex-cli.", v.optional(v.omit(localAgent, ["mode"]), {})),
  a2a: described("Remote A2A agents.", list(remoteAgent)),
  a2a_server: section({
    name: described("The name on the card.", v.optional(text, "agent")),
    description: v.optional(text, "A coding agent that reads, edits, runs and verifies the code of one project."),
    url: described("The address that callers use, when a proxy is in front.", v.optional(v.pipe(text, v.url()))),
    issuer: described("Takes this issuer's JWT access tokens in place of the bearer token.", v.optional(text)),
    audience: described("What a token's aud must name.", v.optional(text)),
    jwks_url: described("The issuer's keys.", v.optional(text)),
    scope: described("A scope that a token must have.", v.optional(text)),
    max_running: described("Tasks at work at once.", v.optional(positiveCount, 16)),
    max_tasks: described("Tasks remembered; the oldest finished one goes first.", v.optional(positiveCount, 1000)),
  }),
};

export type LocalAgentConfig = v.InferOutput<typeof localAgent>;
export type RemoteAgentConfig = v.InferOutput<typeof remoteAgent>;
