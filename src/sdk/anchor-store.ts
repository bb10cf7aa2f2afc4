import { resolve } from "node:path";

/** A store's relative path starts at the host's directory. The engine would start it at each conversation's own. */
export function anchorStore(store: string): string {
  const path = store.replace(/^sqlite:(?:\/\/)?/i, "");
  return /^(?:$|~(?:\/|$)|[a-z][\w+]+:)/i.test(path) ? store : store.slice(0, -path.length) + resolve(path);
}
