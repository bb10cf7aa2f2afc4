import * as v from "valibot";
import { choice, described, list, on, positiveCount, seconds, section, strings, text } from "../fields.ts";

const anyTable = v.optional(v.record(v.string(), v.unknown()));

const oauthClient = section({
  client_id: described("A client that is registered already.", v.optional(text)),
  client_secret_env: described("The variable that holds that client's secret.", v.optional(text)),
  client_metadata_url: described("A client ID metadata document that you host.", v.optional(text)),
  scopes: described("In place of those that the server asks for.", v.optional(v.array(text))),
  callback_port: described("The loopback port of the redirect.", v.optional(v.pipe(positiveCount, v.maxValue(65535)))),
});

export const mcpServer = v.pipe(
  v.strictObject({
    name: described("Its tools are named NAME__TOOL.", text),
    command: described("The program of a local server.", v.optional(text)),
    args: list(v.string()),
    env: strings,
    cwd: v.optional(text),
    url: described("The address of a remote server.", v.optional(text)),
    transport: described("sse is the HTTP transport of 2024.", v.optional(choice(["http", "sse"]), "http")),
    headers: strings,
    oauth: oauthClient,
    enabled: on,
    startup_timeout: described("Seconds to connect, and to list its tools.", v.optional(seconds, 20)),
    timeout: described("Seconds that a call may take without reporting progress.", v.optional(seconds, 300)),
  }),
  v.check(({ command, url }) => !command !== !url, "a server needs either command or url"),
);

const languageServer = v.strictObject({
  command: text,
  args: list(v.string()),
  extensions: described("The files that it is for, such as .py.", v.pipe(v.array(text), v.nonEmpty())),
  language: described("The language id of those files, where it is unusual.", v.optional(text)),
  env: strings,
  initialization_options: anyTable,
  settings: described("What the server gets when it asks for its configuration.", anyTable),
  wait: described("Seconds that an edit waits for diagnostics.", v.optional(seconds, 3)),
});

export const linksSections = {
  mcp: described("MCP servers.", list(mcpServer)),
  lsp: described("Language servers.", list(languageServer)),
  web: section({
    allow_private: described("Private hosts that may be fetched: HOST, HOST:PORT, a range or *.", list(text)),
    search_url: described("A search address that answers in JSON, with {query} in it.", v.optional(text)),
    search_headers: strings,
    timeout: described("Seconds for one page or search.", v.optional(seconds, 30)),
  }),
};

export type McpServerConfig = v.InferOutput<typeof mcpServer>;
export type OAuthClientConfig = v.InferOutput<typeof oauthClient>;
export type LanguageServerConfig = v.InferOutput<typeof languageServer>;
