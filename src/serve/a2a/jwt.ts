/** Checks JWT access tokens (RFC 9068) against an issuer's published keys. */
// Not from "jose": parts of it read globals by a computed name, so the compiler would keep them all.
import { JWKSMultipleMatchingKeys } from "jose/errors";
import { createRemoteJWKSet, customFetch } from "jose/jwks/remote";
import { jwtVerify } from "jose/jwt/verify";
import type { Settings } from "../../config/settings.ts";
import { Endpoints } from "../../links/oauth/endpoints.ts";
import { webUrl } from "../../links/web/guard.ts";
import { messageOf, AgentError } from "../../protocol/failure.ts";
import { isObject } from "../../protocol/json.ts";
import { isLoopback } from "../../system/http.ts";
import { Refusal } from "../guards.ts";

const CLOCK_SKEW_SECONDS = 30;
const KEYS_LIFE_MS = 600_000;
/** Tokens that name unknown keys must not make us flood the issuer. */
const REFETCH_PAUSE_MS = 10_000;

/** Only those with public keys: with a shared secret, anyone who has the published keys could sign. */
const ALGORITHMS = ["RS256", "PS256", "ES256", "ES384", "EdDSA"];

const refusal = (reason: string): Refusal => new Refusal(401, "auth", `The token is refused: ${reason}.`);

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
  let failedAt = -Infinity;
  const keys = createRemoteJWKSet(url, {
    cacheMaxAge: KEYS_LIFE_MS,
    cooldownDuration: REFETCH_PAUSE_MS,
    // The library pauses only after a fetch that worked.
    async [customFetch]() {
      if (performance.now() - failedAt > REFETCH_PAUSE_MS) {
        const set = await new Endpoints(settings, url).get(url.href).catch(() => undefined);
        if (isObject(set) && Array.isArray(set.keys)) return Response.json(set);
        failedAt = performance.now();
      }
      throw new Refusal(503, "network", "The issuer's keys cannot be fetched.");
    },
  });
  const rules = {
    issuer,
    audience,
    algorithms: ALGORITHMS,
    clockTolerance: CLOCK_SKEW_SECONDS,
    requiredClaims: ["exp"],
  };

  return async (token) => {
    const { payload: claims } = await jwtVerify(token, keys, rules)
      .catch(async (error: unknown) => {
        if (!(error instanceof JWKSMultipleMatchingKeys)) throw error;
        // A token that names no key may be signed with any of them.
        return Promise.any((await Array.fromAsync(error)).map((key) => jwtVerify(token, key, rules)));
      })
      .catch((error: unknown) => Promise.reject(error instanceof Refusal ? error : refusal(messageOf(error))));
    const { sub } = claims;
    if (typeof sub !== "string" || !sub) throw refusal("it has no sub");
    const granted = claims.scope ?? claims.scp;
    if (scope && !(typeof granted === "string" ? granted.split(" ") : [granted].flat()).includes(scope)) {
      throw new Refusal(403, "auth", `The token lacks the scope ${scope}.`);
    }
    return `${issuer} ${sub}`;
  };
}
