/** A seeded generator (xorshift), so that a failing case can be run again. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** From 0 up to, but not including, `limit`. */
  below(limit: number) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  chance(probability: number) {
    return this.below(1_000_000) < probability * 1_000_000;
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.below(items.length)]!;
  }

  /** Text with the characters that break careless code. */
  text(longest: number) {
    const pieces = ["a", "word", " ", "\n", "\r\n", '"', "\\", "{", "é", "漢", "😀", "\u2028", "\t"];
    return Array.from({ length: this.below(longest + 1) }, () => this.pick(pieces)).join("");
  }

  /** Cuts text or bytes at random places. */
  slices<Whole extends string | Uint8Array>(whole: Whole, longest: number) {
    const pieces: Whole[] = [];
    for (let at = 0; at < whole.length;) pieces.push(whole.slice(at, (at += 1 + this.below(longest))) as Whole);
    return pieces;
  }
}
