/** Every outgoing request: it chooses the proxy, trusts private authorities, and says why a connection failed. */
import { AgentError, messageOf } from "../protocol/failure.ts";
import { errorCode } from "./files.ts";
import type { Environment } from "./paths.ts";
import { VERSION } from "./version.ts";

/** `Settings` is one of these. */
export interface Network {
  env: Environment;
  config: { network: { ca_file?: string | undefined } };
}

export interface HttpRequest extends Pick<RequestInit, "method" | "body" | "signal" | "redirect"> {
  headers?: Record<string, string>;
}

export function isLoopback(hostname: string): boolean {
  return /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(hostname);
}

async function proxyFor(url: URL, env: Environment): Promise<string | undefined> {
  if (isLoopback(url.hostname)) return undefined;
  const variable = (name: string): string | undefined => env[name] || env[name.toUpperCase()];
  const proxy = variable(url.protocol === "https:" ? "https_proxy" : "http_proxy") || variable("all_proxy");
  if (!proxy) return undefined;
  const { bypassesProxy } = await import("./no-proxy.ts");
  if (bypassesProxy(url, variable("no_proxy") ?? "")) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

async function trustFor(url: URL, { env, config }: Network): Promise<{ ca: string[] } | undefined> {
  if (url.protocol !== "https:") return undefined;
  const { authorities } = await import("./authorities.ts");
  const ca = authorities(env, config.network.ca_file);
  return ca && { ca };
}

function connectionFailure(error: unknown, url: URL, proxy: string | undefined): AgentError {
  const route = proxy ? `through the proxy ${URL.parse(proxy)?.host ?? "that is set"}` : "directly, with no proxy";
  const start = `Could not reach ${url.origin} ${route}: ${messageOf(error)}`;
  if (!/CERT|SIGNATURE|ISSUER/.test(errorCode(error) ?? ""))
    return new AgentError("network", start, { retryable: true });
  const advice =
    "If its certificate is from a private authority, add that to the system store, " +
    "or name its PEM file in network.ca_file or NODE_EXTRA_CA_CERTS.";
  return new AgentError("network", `${start}. ${advice}`);
}

/** `fetch` with no time limit of its own. It rejects with a `network` error, or with the signal's reason. */
export async function httpRequest(network: Network, address: string | URL, init: HttpRequest = {}): Promise<Response> {
  const url = new URL(address);
  const proxy = await proxyFor(url, network.env);
  const tls = await trustFor(url, network);
  const headers = { "user-agent": `agent/${VERSION}`, ...init.headers };
  try {
    return await fetch(url, { ...init, headers, tls, proxy: proxy ?? false, timeout: false });
  } catch (error) {
    init.signal?.throwIfAborted();
    throw connectionFailure(error, url, proxy);
  }
}

/** The start of a body as text. The rest is not downloaded. */
export async function readStart(response: Response, mostBytes: number): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size >= mostBytes) break;
  }
  return Buffer.concat(chunks, Math.min(size, mostBytes)).toString();
}
