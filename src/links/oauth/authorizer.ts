/** OAuth for one protected address: signing in, keeping the tokens, and sending them. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { OAuthClientConfig } from "../../config/sections/links.ts";
import type { Settings } from "../../config/settings.ts";
import type { Redactor } from "../../policy/redact.ts";
import { AgentError } from "../../protocol/failure.ts";
import { parseJson } from "../../system/conform.ts";
import { readText, writeAtomically } from "../../system/files.ts";
import type { HttpRequest } from "../../system/http.ts";
import { withLock } from "../../system/lock.ts";
import { Deadline } from "../deadline.ts";
import { expand } from "../variables.ts";
import { guardedRequest } from "../web/guard.ts";
import { Consent, sha256 } from "./consent.ts";
import { discover, parseChallenge, type AuthorizationServer, type Challenge } from "./discovery.ts";
import { Endpoints, methodFor, type Client, type Tokens } from "./endpoints.ts";

const FORMAT_VERSION = 1;
const CONSENT_SECONDS = 300;
const EXPIRY_MARGIN_MS = 30_000;
const CREDENTIAL_HEADER = /^(?!mcp-).*(?:auth|key|token|secret|cookie)/i;

/** What a sign-in leaves. All of it belongs to `issuer`, and goes nowhere else. */
interface Grant {
  version: number;
  issuer: string;
  tokenEndpoint: string;
  resource: string;
  /** A configured secret is not stored. */
  client: Client;
  metadataUrl?: string;
  /** What the next sign-in asks for. */
  scopes: string[];
  accessToken: string;
  refreshToken?: string;
  expiresAt?: number;
}

export class SignInNeeded extends AgentError {
  readonly challenge: Challenge;

  constructor(challenge: Challenge) {
    const wider = challenge.error === "insufficient_scope";
    super("auth", wider ? "It needs a sign-in with more permissions." : "It needs a sign-in.");
    this.challenge = challenge;
  }
}

const union = (...lists: (string[] | undefined)[]): string[] => [...new Set(lists.flatMap((list) => list ?? []))];

export class Authorizer {
  readonly #settings: Settings;
  readonly #url: URL;
  readonly #config: OAuthClientConfig;
  readonly #file: string;
  readonly #redactor: Redactor;

  constructor(settings: Settings, redactor: Redactor, url: URL, config: OAuthClientConfig) {
    this.#settings = settings;
    this.#url = url;
    this.#config = config;
    this.#redactor = redactor;
    this.#file = join(settings.dirs.data, "oauth", `${sha256(url.href)}.json`);
  }

  /** Read every time, because other processes sign in and refresh too. */
  #load(): Grant | undefined {
    const grant = parseJson(readText(this.#file) ?? "") as Grant | null | undefined;
    return grant?.version === FORMAT_VERSION ? grant : undefined;
  }

  #save(grant: Grant): Grant {
    writeAtomically(this.#file, JSON.stringify(grant));
    return grant;
  }

  /** A refresh token may work only once, so one process at a time changes the grant. */
  #locked<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    return withLock(`${this.#file}.lock`, work);
  }

  async #redeem(grant: Omit<Grant, "accessToken">, fields: Record<string, string>): Promise<Grant> {
    const { client_id: id, client_secret_env: variable } = this.#config;
    const secret = variable && id === grant.client.id ? expand(`\${${variable}}`, this.#settings) : undefined;
    const client = { secret, ...grant.client };
    // With no signal: tokens that were issued must be saved.
    const endpoints = new Endpoints(this.#settings, this.#url);
    const tokens: Tokens = await endpoints.tokens(grant.tokenEndpoint, client, { ...fields, resource: grant.resource });
    return this.#save({
      ...grant,
      accessToken: tokens.access_token,
      refreshToken: tokens.refresh_token ?? grant.refreshToken,
      expiresAt: tokens.expires_in ? Date.now() + tokens.expires_in * 1000 : undefined,
    });
  }

  #refresh(stale: Grant): Promise<Grant | undefined> {
    return this.#locked(async () => {
      const grant = this.#load();
      if (!grant?.refreshToken || grant.accessToken !== stale.accessToken) return grant;
      const fields = { grant_type: "refresh_token", refresh_token: grant.refreshToken };
      return this.#redeem(grant, fields).catch((error: unknown) => {
        if (error instanceof AgentError && error.code === "auth") return grant;
        throw error;
      });
    });
  }

  async #send(url: URL, init: HttpRequest, grant: Grant | undefined): Promise<Response> {
    const headers = { ...init.headers, ...(grant && { authorization: `Bearer ${grant.accessToken}` }) };
    // A server may quote what it was sent, in a result or an error.
    for (const [name, value] of Object.entries(headers)) {
      if (CREDENTIAL_HEADER.test(name)) this.#redactor.add(value.replace(/^\w+ /, ""));
    }
    const reach = { network: this.#settings, allowsPrivate: ({ origin }: URL) => origin === this.#url.origin };
    return (await guardedRequest(reach, url, { ...init, headers })).response;
  }

  /** A request within the address's origin, with the token. It throws `SignInNeeded` if only the user can help. */
  async request(url: URL, init: HttpRequest): Promise<Response> {
    if (url.origin !== this.#url.origin) throw new AgentError("auth", `${url.origin} is not ${this.#url.origin}.`);
    if (Object.keys(init.headers ?? {}).some((name) => name.toLowerCase() === "authorization")) {
      return this.#send(url, init, undefined);
    }
    let grant = this.#load();
    if (grant && Date.now() + EXPIRY_MARGIN_MS > (grant.expiresAt ?? Infinity)) grant = await this.#refresh(grant);
    let response = await this.#send(url, init, grant);
    const fresh = grant && response.status === 401 ? await this.#refresh(grant) : grant;
    if (fresh?.accessToken !== grant?.accessToken) {
      await response.body?.cancel();
      response = await this.#send(url, init, fresh);
    }
    if (response.status !== 401 && response.status !== 403) return response;
    const challenge = parseChallenge(response.headers.get("www-authenticate") ?? "");
    if (response.status === 403 && challenge.error !== "insufficient_scope") return response;
    await response.body?.cancel();
    if (grant && challenge.scopes) await this.#locked(() => this.#want(challenge.scopes));
    throw new SignInNeeded(challenge);
  }

  /** The sign-in may come later, from another process. */
  #want(scopes: string[] | undefined): void {
    const grant = this.#load();
    if (grant) this.#save({ ...grant, scopes: union(grant.scopes, scopes) });
  }

  #knownClient(server: AuthorizationServer, before: Grant | undefined): Client | undefined {
    const { client_id: id, client_secret_env: secret, client_metadata_url: document } = this.#config;
    if (!id)
      return document && server.client_id_metadata_document_supported ? { id: document, method: "none" } : undefined;
    if (before?.client.id === id && before.issuer !== server.issuer) {
      const change = `The sign-in has moved from ${before.issuer} to ${server.issuer}.`;
      throw new AgentError("auth", `${change} If the configured client belongs there, sign out first.`);
    }
    return { id, method: secret ? methodFor(server, ["client_secret_basic", "client_secret_post"]) : "none" };
  }

  /** `browse` shows the user the page on which to consent. */
  async signIn(challenge: Challenge, browse: (url: string) => void, signal: AbortSignal): Promise<void> {
    const before = this.#load();
    const metadataUrl = challenge.metadataUrl ?? before?.metadataUrl;
    const endpoints = new Endpoints(this.#settings, this.#url, signal);
    const { server, resource, ...found } = await discover(this.#url, { ...challenge, metadataUrl }, endpoints.get);
    endpoints.secure(server.authorization_endpoint);
    const kept = before?.issuer === server.issuer ? before.scopes : undefined;
    const wanted = this.#config.scopes ?? union(kept, challenge.scopes ?? kept ?? found.scopes);
    const lasting = wanted.length > 0 && server.scopes_supported?.includes("offline_access");
    const scopes = union(wanted, lasting ? ["offline_access"] : []);
    const scope = scopes.join(" ");

    using consent = new Consent(this.#config.callback_port);
    const client = this.#knownClient(server, before) ?? (await endpoints.register(server, consent.redirectUri, scope));
    using deadline = new Deadline(CONSENT_SECONDS, "The browser", signal);
    const fields = await consent.obtain(server, { client_id: client.id, resource, scope }, browse, deadline.signal);
    const { issuer, token_endpoint: tokenEndpoint } = server;
    const grant = { version: FORMAT_VERSION, issuer, tokenEndpoint, resource, client, metadataUrl, scopes };
    await this.#locked(() => this.#redeem(grant, fields));
  }

  /** False if nobody was signed in. */
  signOut(): boolean {
    const signedIn = this.#load() !== undefined;
    rmSync(this.#file, { force: true });
    return signedIn;
  }
}
