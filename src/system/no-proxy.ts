/** An IPv4 or IPv6 address as its binary digits; undefined for a name. */
function bitsOf(address: string): string | undefined {
  const binary = (groups: string[], radix: number, width: number): string =>
    groups.map((group) => parseInt(group, radix).toString(2).padStart(width, "0")).join("");
  if (/^\d+(?:\.\d+){3}$/.test(address)) return binary(address.split("."), 10, 8);
  const canonical = URL.parse(`http://[${address.replace(/^\[|\]$/g, "")}]`)?.hostname.slice(1, -1);
  if (!canonical) return undefined;
  const [before = "", after = ""] = canonical
    .split("::")
    .map((half) => binary(half.split(":").filter(Boolean), 16, 16));
  return before.padEnd(128 - after.length, "0") + after;
}

function matches(url: URL, entry: string): boolean {
  const [address = "", prefix] = entry.split("/");
  const range = bitsOf(address);
  if (range) {
    const host = bitsOf(url.hostname);
    return host?.length === range.length && host.startsWith(range.slice(0, Number(prefix ?? range.length)));
  }
  const [, name = entry, port] = /^(.+):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  return name === "*" || `.${url.hostname}`.endsWith(`.${name.replace(/^\*?\./, "")}`);
}

/** `list` is `NO_PROXY`: names with their subdomains, addresses, ranges and `*`. */
export function bypassesProxy(url: URL, list: string): boolean {
  const entries = list.toLowerCase().split(/[\s,]+/);
  return entries.some((entry) => entry !== "" && matches(url, entry));
}
