import { AgentError } from "../../protocol/failure.ts";
import { ID, type Database, type Statement, type Value } from "./database.ts";
import { GroupCommit } from "./group-commit.ts";

const RELEASE_RETRIES = 1000;
const RELEASE_RETRY_MS = 5000;

/** The columns that a leased table has. */
export const LEASE_COLUMNS = `id ${ID} PRIMARY KEY, owner text NOT NULL DEFAULT '', token text NOT NULL DEFAULT ''`;

/** The right to write about one row, until it is released or its process loses its lock. */
export interface Lease {
  /**
   * Commits statements in which `$1` is the id, `$2` the token, and `HELD` a condition that holds only while the lease
   * does. It fails with `storage` unless the first returns a row.
   */
  write(...statements: Statement[]): Promise<void>;
  /** Runs one such statement, and gives its rows. */
  query<Result>(...statement: Statement): Promise<Result[]>;
  release(): Promise<void>;
}

/** Leases on the rows of one table. Every new holder changes the row's token, which fences out the one before. */
export class Leases {
  readonly #database: Database;
  readonly #table: string;
  readonly #commits: GroupCommit;
  readonly #held = new Set<string>();

  constructor(database: Database, table: string) {
    this.#database = database;
    this.#table = table;
    this.#commits = new GroupCommit(database);
  }

  /** Undefined while a living process holds it. */
  async take(id: string): Promise<Lease | undefined> {
    if (this.#held.has(id)) return undefined;
    this.#held.add(id);
    let token: string | undefined;
    try {
      token = await this.#replaceToken(id);
    } finally {
      if (!token) this.#held.delete(id);
    }
    return token ? this.#lease(id, token) : undefined;
  }

  async #replaceToken(id: string): Promise<string | undefined> {
    const [database, table] = [this.#database, this.#table];
    const select = `SELECT owner, token FROM ${table} WHERE id = $1`;
    const [row] = await database.query<{ owner: string; token: string }>(select, id);
    if (!row) throw new AgentError("not_found", `There is no session ${id}.`);
    if (row.owner && row.owner !== database.self && (await database.alive(row.owner))) return undefined;
    const token = crypto.randomUUID();
    const taken = await database.query(
      `UPDATE ${table} SET owner = $1, token = $2
       WHERE id = (SELECT id FROM ${table} WHERE id = $3 AND token IN ($2, $4) FOR UPDATE SKIP LOCKED) RETURNING id`,
      database.self,
      token,
      id,
      row.token,
    );
    return taken.length > 0 ? token : undefined;
  }

  #lease(id: string, token: string): Lease {
    const table = this.#table;
    // The row lock makes a new holder wait for a write that has passed the check.
    const held = `EXISTS (SELECT 1 FROM ${table} WHERE id = $1 AND token = $2 FOR SHARE)`;
    const bind = ([text, ...values]: Statement): [string, ...Value[]] => {
      return [text.replace("HELD", () => held), id, token, ...values];
    };
    let released = false;
    return {
      write: async (...statements) => {
        if (await this.#commits.write(...statements.map(bind))) return;
        throw new AgentError("storage", `Another process has taken over session ${id}.`, { retryable: true });
      },
      query: (...statement) => this.#database.query(...bind(statement)),
      release: async () => {
        if (released) return;
        released = true;
        await this.#release(id, token, RELEASE_RETRIES).finally(() => this.#held.delete(id));
      },
    };
  }

  /** After an outage it goes on trying: others would find the row taken for as long as this process lives. */
  async #release(id: string, token: string, retries: number): Promise<void> {
    const update = `UPDATE ${this.#table} SET owner = '', token = '' WHERE id = $1 AND token = $2`;
    try {
      await this.#commits.write([update, id, token]);
    } catch (error) {
      const retry = (): void => void this.#release(id, token, retries - 1).catch(() => {});
      if (retries > 0) setTimeout(retry, RELEASE_RETRY_MS).unref();
      throw error;
    }
  }
}
