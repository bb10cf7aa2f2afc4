/** From a refusal to the authorization server that can lift it: RFC 9728, RFC 8414 and OpenID discovery. */
import * as v from "valibot";
import { AgentError } from "../../protocol/failure.ts";
import type { Json } from "../../protocol/json.ts";

/** What a `WWW-Authenticate` header asks for. */
export interface Challenge {
  metadataUrl?: string;
  scopes?: string[];
  error?: string;
}

const names = v.nullish(v.array(v.string()));

const resourceMetadata = v.object({ resource: v.string(), authorization_servers: names, scopes_supported: names });

const serverMetadata = v.object({
  issuer: v.string(),
  authorization_endpoint: v.string(),
  token_endpoint: v.string(),
  registration_endpoint: v.nullish(v.string()),
  scopes_supported: names,
  code_challenge_methods_supported: names,
  token_endpoint_auth_methods_supported: names,
  client_id_metadata_document_supported: v.nullish(v.boolean()),
  authorization_response_iss_parameter_supported: v.nullish(v.boolean()),
});

export type AuthorizationServer = v.InferOutput<typeof serverMetadata>;

export interface Discovery {
  server: AuthorizationServer;
  /** What tokens are asked for, so that they work nowhere else. */
  resource: string;
  scopes: string[];
}

/** Undefined where there is no such document. */
type GetJson = (url: string) => Promise<Json | undefined>;

export function parseChallenge(header: string): Challenge {
  const parameter = (name: string): string | undefined => {
    const match = new RegExp(`(?:^|[\\s,])${name}\\s*=\\s*(?:"([^"]*)"|([^\\s,]+))`, "i").exec(header);
    return match?.[1] ?? match?.[2];
  };
  const scopes = parameter("scope")?.match(/\S+/g) ?? undefined;
  return { metadataUrl: parameter("resource_metadata"), scopes, error: parameter("error") };
}

async function firstOf<Schema extends v.GenericSchema>(
  schema: Schema,
  urls: string[],
  get: GetJson,
): Promise<v.InferOutput<Schema> | undefined> {
  for (const url of new Set(urls)) {
    const parsed = v.safeParse(schema, await get(url));
    if (parsed.success) return parsed.output;
  }
  return undefined;
}

const withoutSlash = (text: string): string => text.replace(/\/$/, "");

function wellKnown({ origin, pathname }: URL, name: string): string {
  return `${origin}/.well-known/${name}${withoutSlash(pathname)}`;
}

function covers(resource: string, url: URL): boolean {
  const claimed = URL.parse(resource);
  return claimed?.origin === url.origin && `${url.pathname}/`.startsWith(`${withoutSlash(claimed.pathname)}/`);
}

async function findServer(issuer: string, get: GetJson): Promise<AuthorizationServer> {
  const urls = [
    wellKnown(new URL(issuer), "oauth-authorization-server"),
    wellKnown(new URL(issuer), "openid-configuration"),
    `${withoutSlash(issuer)}/.well-known/openid-configuration`,
  ];
  const server = await firstOf(serverMetadata, urls, get);
  if (!server) throw new AgentError("auth", `${issuer} offers no OAuth sign-in. It may want a key in its headers.`);
  if (withoutSlash(server.issuer) !== withoutSlash(issuer)) {
    throw new AgentError("auth", `The metadata of ${issuer} is for another issuer, ${server.issuer}.`);
  }
  if (!server.code_challenge_methods_supported?.includes("S256")) {
    throw new AgentError("auth", `${issuer} does not offer PKCE, without which signing in is not safe.`);
  }
  return server;
}

export async function discover(url: URL, challenge: Challenge, get: GetJson): Promise<Discovery> {
  const guesses = [url, new URL(url.origin)].map((one) => wellKnown(one, "oauth-protected-resource"));
  const metadata = await firstOf(resourceMetadata, challenge.metadataUrl ? [challenge.metadataUrl] : guesses, get);
  if (metadata && !covers(metadata.resource, url)) {
    throw new AgentError("auth", `${url.origin} asks for a token for another resource, ${metadata.resource}.`);
  }
  return {
    server: await findServer(metadata?.authorization_servers?.[0] ?? url.origin, get),
    resource: metadata?.resource ?? url.origin + url.pathname,
    scopes: challenge.scopes ?? metadata?.scopes_supported ?? [],
  };
}
