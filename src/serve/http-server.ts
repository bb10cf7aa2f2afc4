/** The HTTP API. docs/server.md and openapi.ts describe it. */
import type { Config } from "../config/schema.ts";
import { loadSettings, type SettingsRequest } from "../config/settings.ts";
import { COMMANDS, type SessionStatus } from "../protocol/commands.ts";
import { AgentError, toFailure, type FailureCode } from "../protocol/failure.ts";
import { SESSION_REQUEST } from "../protocol/server.ts";
import { checkCommand } from "../session/session.ts";
import { hasStrand } from "../strand/copy.ts";
import { print, warn } from "../system/output.ts";
import { within } from "../system/time.ts";
import { checkFields } from "../system/validate.ts";
import { onEndingSignal } from "../system/signals.ts";
import { Hub } from "./cluster/hub.ts";
import { eventStream } from "./event-stream.ts";
import { checkBearer, checkCaller, readJson, Refusal, listen } from "./guards.ts";
import { announce, serverToken } from "./local-servers.ts";
import { openApi } from "./openapi.ts";
import { withCeilings } from "./session-options.ts";

/** For the last events to reach their watchers. */
const FLUSH_MS = 1000;
/** For turns that were cut short to record it. Past this, the database is presumed gone. */
const SHUTDOWN_MS = 8000;

const PAGE = 50;
const MAX_PAGE_SIZE = 1000;
const VALID_KEY = /^[!-~]{1,200}$/;
const STATUSES: Partial<Record<FailureCode, number>> = {
  usage: 400,
  config: 400,
  unsupported: 400,
  unknown_model: 400,
  not_found: 404,
  busy: 409,
  closed: 409,
  storage: 503,
};
const CROSS_ORIGIN = {
  "access-control-allow-headers": "authorization, content-type, idempotency-key, last-event-id",
  "access-control-allow-methods": "GET, POST, DELETE",
};

type Handler = (request: Request, id: string) => Promise<Response> | Response;

function wholeNumber(name: string, text: string | null): number | undefined {
  if (!text) return undefined;
  if (!/^\d{1,9}$/.test(text)) throw new AgentError("usage", `${name} must be a whole number.`);
  return Number(text);
}

function keyOf({ headers }: Request): string | undefined {
  const key = headers.get("idempotency-key") ?? undefined;
  if (key === undefined || VALID_KEY.test(key)) return key;
  throw new AgentError("usage", "Idempotency-Key must be 1 to 200 visible ASCII characters.");
}

function failureResponse(error: unknown): Response {
  const failure = toFailure(error);
  const status = error instanceof Refusal ? error.status : (STATUSES[failure.code] ?? 500);
  const response = Response.json({ error: failure }, { status });
  if (status === 401) response.headers.set("www-authenticate", "Bearer");
  if (failure.retryable) response.headers.set("retry-after", "1");
  return response;
}

function routesOf(hub: Hub, config: Config["serve"]): Record<string, Record<string, Handler>> {
  const body = (request: Request) => readJson(request, config.max_body_mb * 1e6);

  async function open(request: Request): Promise<Response> {
    return Response.json(await hub.open(checkFields("session request", SESSION_REQUEST, await body(request))));
  }

  async function list(request: Request): Promise<Response> {
    const query = new URL(request.url).searchParams;
    const limit = Math.min(wholeNumber("limit", query.get("limit")) ?? PAGE, MAX_PAGE_SIZE);
    const offset = wholeNumber("offset", query.get("offset")) ?? 0;
    const found = await hub.store.list({ cwd: query.get("cwd") ?? undefined, limit: limit + 1, offset });
    return Response.json({
      sessions: found.slice(0, limit).filter(({ cwd }) => hub.serves(cwd)),
      next: found.length > limit ? offset + limit : null,
    });
  }

  async function command(request: Request, id: string): Promise<Response> {
    return Response.json((await hub.send(id, checkCommand(await body(request)), keyOf(request))) ?? {});
  }

  async function get(_request: Request, id: string): Promise<Response> {
    const status = (await hub.send(id, { type: "status" }, undefined)) as SessionStatus;
    return Response.json({ ...(await hub.summary(id)), ...status, seq: await hub.latestEvent(id) });
  }

  async function remove(request: Request, id: string): Promise<Response> {
    const purge = new URL(request.url).searchParams.get("purge") ?? "false";
    if (purge !== "true" && purge !== "false") throw new AgentError("usage", "purge must be true or false.");
    await (purge === "true" ? hub.delete(id) : hub.unload(id));
    return Response.json({});
  }

  function requireRoomToWatch(): void {
    if (hub.owned.draining) throw new Refusal(503, "busy", "The server is shutting down.");
    if (hub.watchers.count >= config.max_watchers) {
      throw new Refusal(429, "busy", `The server is at its limit of ${config.max_watchers} event streams.`);
    }
  }

  async function run(request: Request, id: string): Promise<Response> {
    const prompt = checkCommand({ ...checkFields("prompt", COMMANDS.prompt, await body(request)), type: "prompt" });
    requireRoomToWatch();
    return Response.json(await hub.run(id, prompt, keyOf(request), request.signal));
  }

  async function events(request: Request, id: string): Promise<Response> {
    const after = wholeNumber("Last-Event-ID", request.headers.get("last-event-id")) ?? 0;
    requireRoomToWatch();
    const latest = await hub.latestEvent(id);
    if (after > latest) throw new AgentError("usage", `Last-Event-ID is past the session's last event, ${latest}.`);
    return eventStream(request, (write, signal) => hub.watchers.watch(id, after, write, signal));
  }

  /** A strand that was made elsewhere is opened when it is first named. */
  const withSession =
    (handler: Handler): Handler =>
    async (request, id) => {
      const known = hub.owned.get(id) ?? (await hub.owned.optionsOf(id));
      // A server in another folder may share the store.
      if (known && !hub.owned.get(id)) await hub.requireServed(id);
      if (!known && (await hasStrand(hub.store, id))) await hub.open({ resume: id });
      return handler(request, id);
    };

  function metrics(): Response {
    const { all } = hub.owned;
    const running = all.filter((session) => session.running).length;
    const text = hub.metrics.render({ sessions: all.length, running, watchers: hub.watchers.count });
    return new Response(text, { headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" } });
  }

  return {
    "/health": { GET: () => Response.json({ status: hub.health }, { status: hub.health === "ok" ? 200 : 503 }) },
    "/metrics": { GET: metrics },
    "/openapi.json": { GET: () => Response.json(openApi()) },
    "/sessions": { GET: list, POST: open },
    "/sessions/:id": { GET: withSession(get), DELETE: remove },
    "/sessions/:id/run": { POST: withSession(run) },
    "/sessions/:id/commands": { POST: withSession(command) },
    "/sessions/:id/events": { GET: withSession(events) },
  };
}

function httpHandler(hub: Hub, config: Config["serve"], token: string): (request: Request) => Promise<Response> {
  const routes = routesOf(hub, config);

  async function route(request: Request): Promise<Response> {
    const { pathname } = new URL(request.url);
    if (request.method === "OPTIONS" && request.headers.has("origin")) {
      return new Response(null, { status: 204, headers: CROSS_ORIGIN });
    }
    checkBearer(request, token);
    const id = /^\/sessions\/([\w-]{1,100})(?:\/|$)/.exec(pathname)?.[1] ?? "";
    const methods = routes[id ? pathname.replace(`/sessions/${id}`, "/sessions/:id") : pathname];
    if (!methods) throw new AgentError("not_found", "There is no such path. GET /openapi.json lists them.");
    const handler = methods[request.method];
    if (handler) return handler(request, id);
    const allowed = Object.keys(methods).join(", ");
    const response = failureResponse(new Refusal(405, "usage", `This path takes ${allowed}.`));
    response.headers.set("allow", allowed);
    return response;
  }

  async function respond(request: Request): Promise<Response> {
    checkCaller(request, config);
    const response = await route(request).catch(failureResponse);
    const origin = request.headers.get("origin");
    if (origin) response.headers.set("access-control-allow-origin", origin);
    return response;
  }

  return async (request) => {
    const response = await respond(request).catch(failureResponse);
    hub.metrics.responses[response.status] = (hub.metrics.responses[response.status] ?? 0) + 1;
    return response;
  };
}

/** The first signal asks for a drain, and a second for an end to it. */
function stopSignals(): { first: Promise<void>; second: Promise<void> } {
  const [first, second] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const unheard = [first, second];
  onEndingSignal(() => unheard.shift()?.resolve());
  return { first: first.promise, second: second.promise };
}

/** Serves until a signal comes, and then drains. */
export async function serveHttp(request: SettingsRequest): Promise<void> {
  const { env, cwd } = request;
  const settings = loadSettings(request);
  const config = settings.config.serve;
  const token = await serverToken(env);
  const hub = await Hub.open(withCeilings(request, settings), settings);
  const handle = httpHandler(hub, config, token);
  const stop = stopSignals();
  const server = listen(config.host, config.port, handle);
  const everywhere = config.host === "0.0.0.0" || config.host === "::";
  const url = everywhere ? `http://127.0.0.1:${server.port}` : server.url.origin;
  const withdraw = announce(env, url, cwd);
  void hub.sweep();
  for (const notice of settings.notices) await warn(notice);
  await print(`Listening on ${server.url.origin}`);

  await stop.first;
  const deadline = within(config.drain_timeout * 1000, stop.second);
  await Promise.race([hub.drain(deadline), deadline.then(() => Bun.sleep(SHUTDOWN_MS))]);
  await within(FLUSH_MS, server.stop());
  await hub.close();
  withdraw();
}
