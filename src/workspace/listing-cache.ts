/** Keeps what directories hold from one search to the next. A directory's status takes a fraction of the time of listing it. */
import { changedSince, statsOf } from "../system/status.ts";
import { isRemote } from "../system/watcher.ts";
import type { Contents, Lister } from "./walk.ts";

/** Nothing is kept until searches have listed this many, so that a single or small search pays nothing. */
const KEEP_FROM = 1000;
const MAX_ENTRIES = 300_000;

const sizeOf = ({ files, links, directories, ignored }: Contents): number =>
  files.length + links.length + directories.length + ignored.length;

export class ListingCache {
  readonly #kept = new Map<string, { inode: number; changed: number; contents: Contents }>();
  #listed = 0;
  #entries = 0;

  /** For one walk of `root`. */
  listerFor(root: string): Lister {
    // Elsewhere a directory's time may not tell of every change in it.
    const keeps = process.platform === "linux" && !isRemote(root);
    const device = keeps ? statsOf(`${root}/`)?.dev : undefined;
    return (directory, list) =>
      device === undefined || this.#listed++ < KEEP_FROM ? list() : this.#contentsOf(directory, list, device);
  }

  #contentsOf(directory: string, list: Parameters<Lister>[1], device: number): Contents {
    const [stats, kept] = [statsOf(directory), this.#kept.get(directory)];
    if (stats?.dev !== device) return list();
    const unchanged = kept?.inode === stats.ino && kept.changed === stats.ctimeMs;
    const [now, contents] = [Date.now(), list(unchanged ? kept.contents : undefined)];
    if (contents === kept?.contents) return contents;
    if (kept) this.#entries -= sizeOf(kept.contents);
    this.#kept.delete(directory);
    if (!contents.readable || changedSince(stats, now) || this.#entries + sizeOf(contents) > MAX_ENTRIES)
      return contents;
    this.#entries += sizeOf(contents);
    this.#kept.set(directory, { inode: stats.ino, changed: stats.ctimeMs, contents });
    return contents;
  }
}
