import type { Message } from "../protocol/messages.ts";

function contentHash(bytes: Uint8Array): string {
  return Bun.hash.xxHash3(bytes).toString(36);
}

/** What each file held when this agent last read or wrote it, by real path. */
export class Ledger {
  #hashes = new Map<string, string>();

  /** Returns the `seen` of the tool's result. */
  record(path: string, bytes: Uint8Array): Record<string, string> {
    const hash = contentHash(bytes);
    this.#hashes.set(path, hash);
    return { [path]: hash };
  }

  /** Knows from now on what this conversation has seen, and nothing else. */
  restore(messages: readonly Message[]): void {
    this.#hashes = new Map(messages.flatMap((one) => (one.role === "tool" ? Object.entries(one.seen ?? {}) : [])));
  }

  /** Throws unless the agent has seen these very bytes. */
  require(path: string, bytes: Uint8Array, shown: string): void {
    const known = this.#hashes.get(path);
    if (known === undefined) throw new Error(`${shown} exists and you have not read it. Read it first.`);
    if (known !== contentHash(bytes)) throw new Error(`${shown} has changed since you read it. Read it again first.`);
  }
}
