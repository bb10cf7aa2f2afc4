/** A throwaway Postgres on a free loopback port. Under root it runs as `nobody`, since Postgres refuses root. */
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

const debian = [...new Bun.Glob("/usr/lib/postgresql/*/bin/initdb").scanSync("/")].sort().at(-1);
const initdb = debian ?? Bun.which("initdb");
export const POSTGRES_BIN = initdb ? dirname(initdb) : undefined;

const UNPRIVILEGED = process.getuid?.() === 0 ? ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] : [];
const ENV = { PATH: "/usr/bin:/bin", LANG: "C.UTF-8" };

export function freePort(): number {
  const listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const { port } = listener;
  listener.stop(true);
  return port;
}

export class TestPostgres {
  readonly #directory = mkdtempSync(join(tmpdir(), "agent-postgres-"));
  readonly #port = freePort();
  #process: Bun.Subprocess | undefined;
  #databases = 0;

  static async start(): Promise<TestPostgres> {
    const postgres = new TestPostgres();
    chmodSync(postgres.#directory, 0o777);
    const setUp = postgres.#spawn("initdb", ["-U", "agent", "--auth=trust", "--no-sync", "-E", "UTF8"]);
    if (await setUp.exited) throw new Error("initdb failed.");
    await postgres.#launch();
    return postgres;
  }

  #spawn(program: string, args: string[]): Bun.Subprocess {
    const command = [...UNPRIVILEGED, join(POSTGRES_BIN!, program), "-D", "data", ...args];
    return Bun.spawn(command, { cwd: this.#directory, env: ENV, stdout: "ignore", stderr: "ignore" });
  }

  async #launch(): Promise<void> {
    this.#process = this.#spawn("postgres", ["-h", "127.0.0.1", "-p", String(this.#port), "-k", ""]);
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; await Bun.sleep(50)) {
      if (await this.run(this.#url("postgres"), "SELECT 1").catch(() => false)) return;
    }
    throw new Error("Postgres did not start.");
  }

  #url(database: string): string {
    return `postgres://agent@127.0.0.1:${this.#port}/${database}`;
  }

  async run<Row>(url: string, statement: string): Promise<Row[]> {
    await using sql = new Bun.SQL(url, { max: 1, connectionTimeout: 1 });
    return await sql.unsafe<Row[]>(statement);
  }

  /** The URL of a new, empty database. */
  async database(): Promise<string> {
    const name = `test${++this.#databases}`;
    await this.run(this.#url("postgres"), `CREATE DATABASE ${name}`);
    return this.#url(name);
  }

  /** An immediate shutdown: there is no checkpoint, so the next start recovers as after a crash. */
  async #crash(): Promise<void> {
    this.#process?.kill("SIGQUIT");
    await this.#process?.exited;
  }

  async restart(): Promise<void> {
    await this.#crash();
    await this.#launch();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#crash();
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
