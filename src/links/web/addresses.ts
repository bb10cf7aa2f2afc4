/** Which hosts are not on the public internet, by IANA's registries of special-purpose addresses. */
import { bypassesProxy as isListed } from "../../system/no-proxy.ts";

const PRIVATE = [
  "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24",
  "192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3",
  // Azure's host agent, which has a public address.
  "168.63.129.16",
  "2001::/23 2001:db8::/32 2002::/16 3fff::/20",
  "localhost local internal home.arpa",
].join(" ");
const GLOBAL_UNICAST = "2000::/3";
/** How a network without IPv4 reaches it. */
const NAT64 = /^\[64:ff9b::(\w{1,4}):(\w{1,4})\]$/;

/** For a name or an address in any spelling. A name that passes may still resolve to an address that does not. */
export function isPrivateHost(host: string): boolean {
  const bracketed = host.includes(":") && !host.startsWith("[") ? `[${host}]` : host;
  const url = URL.parse(`http://${bracketed.replace(/\.+$/, "")}`);
  if (!url) return true;
  const [, high, low] = NAT64.exec(url.hostname) ?? [];
  if (high && low) return isPrivateHost(`0x${high}${low.padStart(4, "0")}`);
  // A name with no dot is looked up in the local search domain.
  const routable = url.hostname.startsWith("[") ? isListed(url, GLOBAL_UNICAST) : url.hostname.includes(".");
  return !routable || isListed(url, PRIVATE);
}

/** An entry is as in `NO_PROXY`. An address can have a port here too. */
export function isAllowed(url: URL, entries: readonly string[]): boolean {
  return entries.includes(url.host) || isListed(url, entries.join(" "));
}
