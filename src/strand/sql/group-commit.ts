import type { Database, Statement } from "./database.ts";

interface Write {
  statements: readonly Statement[];
  resolve(matched: boolean): void;
  reject(error: unknown): void;
}

/** Lets the writes of many sessions share one transaction, and so one round trip and one flush to disk. */
export class GroupCommit {
  readonly #database: Database;
  #waiting: Write[] = [];
  #busy = false;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Commits the statements together. True if the first returned a row. */
  write(...statements: Statement[]): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ statements, resolve, reject });
      if (this.#busy) return;
      this.#busy = true;
      setImmediate(() => void this.#drain());
    });
  }

  async #drain(): Promise<void> {
    const writes = this.#waiting;
    this.#waiting = [];
    try {
      const counts = await this.#database.transact(writes.map(({ statements }) => statements));
      writes.forEach((write, index) => write.resolve(counts[index]! > 0));
    } catch (error) {
      for (const write of writes) write.reject(error);
    }
    this.#busy = this.#waiting.length > 0;
    if (this.#busy) setImmediate(() => void this.#drain());
  }
}
