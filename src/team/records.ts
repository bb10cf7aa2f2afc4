import type { Json } from "../protocol/json.ts";
import type { Strand } from "../strand/strand.ts";

/**
 * Records of one kind in a strand's state, so that they follow it through compaction, rewind and resume.
 * Each has a key of its own, so a write costs the same however many there are.
 */
export class Records<Item extends object> {
  readonly #strand: Strand;
  readonly #prefix: string;

  constructor(strand: Strand, kind: string) {
    this.#strand = strand;
    this.#prefix = `${kind}:`;
  }

  get(id: string): Item | undefined {
    return this.#strand.state[this.#prefix + id] as Item | undefined;
  }

  /** Oldest first. */
  all(): Item[] {
    const entries = Object.entries(this.#strand.state);
    return entries.filter(([key, value]) => value && key.startsWith(this.#prefix)).map(([, value]) => value as Item);
  }

  /** Null removes it. */
  set(id: string, item: Item | null): Promise<void> {
    return this.#strand.setState(this.#prefix + id, item as Json);
  }
}
