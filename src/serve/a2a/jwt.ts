/** Checks JWT access tokens (RFC 9068) against an issuer's published keys. */
import type { Settings } from "../../config/settings.ts";
import { Endpoints } from "../../links/oauth/endpoints.ts";
import { webUrl } from "../../links/web/guard.ts";
import { AgentError } from "../../protocol/failure.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";
import { parseJson } from "../../system/conform.ts";
import { isLoopback } from "../../system/http.ts";
import { Refusal } from "../guards.ts";

const CLOCK_SKEW_SECONDS = 30;
const KEYS_LIFE_MS = 600_000;
/** Tokens that name unknown keys must not make us flood the issuer. */
const REFETCH_PAUSE_MS = 10_000;

/** Only those with public keys: with a shared secret, anyone who has the published keys could sign. */
const ALGORITHMS = new Map(
  Object.entries({
    RS256: { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" },
    PS256: { name: "RSA-PSS", hash: "SHA-256", saltLength: 32 },
    ES256: { name: "ECDSA", hash: "SHA-256", namedCurve: "P-256" },
    ES384: { name: "ECDSA", hash: "SHA-384", namedCurve: "P-384" },
    EdDSA: { name: "Ed25519" },
  }),
);

const refusal = (reason: string): Refusal => new Refusal(401, "auth", `The token is refused: ${reason}.`);

function decode(part = ""): JsonObject {
  const value = parseJson(Buffer.from(part, "base64url").toString());
  if (!isObject(value)) throw refusal("it is not a JWT");
  return value;
}

/** Returns a check that gives a token's subject, or throws a `Refusal`. */
export function jwtChecker(settings: Settings): (token: string) => Promise<string> {
  const { issuer, audience, jwks_url: address, scope } = settings.config.a2a_server;
  if (!issuer || !audience || !address) {
    throw new AgentError("config", "a2a_server.issuer, audience and jwks_url go together.");
  }
  const url = webUrl(address);
  if (url.protocol !== "https:" && !isLoopback(url.hostname)) {
    throw new AgentError("config", "a2a_server.jwks_url must be an https address.");
  }
  let keys: Promise<JsonObject[]> = Promise.resolve([]);
  let fetched = -Infinity;

  function keysNoOlderThan(milliseconds: number): Promise<JsonObject[]> {
    if (performance.now() - fetched < milliseconds) return keys;
    fetched = performance.now();
    const fetching = new Endpoints(settings, url).get(url.href).catch(() => undefined);
    return (keys = fetching.then((set) => (isObject(set) && Array.isArray(set.keys) ? set.keys.filter(isObject) : [])));
  }

  async function isSigned({ alg, kid }: JsonObject, signed: string, signature: string): Promise<boolean> {
    const algorithm = typeof alg === "string" && ALGORITHMS.get(alg);
    if (!algorithm) throw refusal(`its alg is not one of ${[...ALGORITHMS.keys()].join(", ")}`);
    const fits = (key: JsonObject): boolean => (kid === undefined || key.kid === kid) && (key.alg ?? alg) === alg;
    const held = (await keysNoOlderThan(KEYS_LIFE_MS)).some(fits);
    const all = await (held ? keys : keysNoOlderThan(REFETCH_PAUSE_MS));
    if (all.length === 0) throw new Refusal(503, "network", "The issuer's keys cannot be fetched.");
    const verdicts = all.filter(fits).map(async (jwk) => {
      const key = await crypto.subtle.importKey("jwk", jwk as never, algorithm, false, ["verify"]);
      return crypto.subtle.verify(algorithm, key, Buffer.from(signature, "base64url"), Buffer.from(signed));
    });
    return (await Promise.all(verdicts.map((verdict) => verdict.catch(() => false)))).includes(true);
  }

  return async (token) => {
    const [head, body, signature = "", ...more] = token.split(".");
    const [header, claims] = [decode(head), decode(body)];
    if (more.length > 0 || header.crit !== undefined) throw refusal("it uses an extension");
    if (!(await isSigned(header, `${head}.${body}`, signature))) throw refusal("its signature is not the issuer's");
    const { iss, aud, exp, nbf = 0, sub } = claims;
    const now = Date.now() / 1000;
    if (iss !== issuer || ![aud].flat().includes(audience)) throw refusal("its iss or aud is another");
    if (typeof exp !== "number" || exp < now - CLOCK_SKEW_SECONDS) throw refusal("it has expired");
    if (typeof nbf !== "number" || nbf > now + CLOCK_SKEW_SECONDS) throw refusal("it is not valid yet");
    if (typeof sub !== "string" || !sub) throw refusal("it has no sub");
    const granted = claims.scope ?? claims.scp;
    if (scope && !(typeof granted === "string" ? granted.split(" ") : [granted].flat()).includes(scope)) {
      throw new Refusal(403, "auth", `The token lacks the scope ${scope}.`);
    }
    return `${issuer} ${sub}`;
  };
}
