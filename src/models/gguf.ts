/** Serves a model file with `llama-server`, on a private port and for this process alone. */
import type { Subprocess } from "bun";
import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Settings } from "../config/settings.ts";
import { AgentError } from "../protocol/failure.ts";
import { httpRequest } from "../system/http.ts";
import { startProcess, terminate } from "../system/process.ts";
import { tail } from "../system/text.ts";
import { within } from "../system/time.ts";
import { providerKeyVariables } from "./keys.ts";
import type { Provider } from "./provider.ts";
import { REQUESTED_WINDOW } from "./served.ts";

const POLL_MS = 50;
const PROGRESS_SECONDS = 5;
const KEPT_LOG_CHARACTERS = 4000;
const SHOWN_LOG_LINES = 8;

function findProgram({ env }: Settings): string {
  const on = (PATH = ""): string | null => Bun.which("llama-server", { PATH });
  const program = on(dirname(process.execPath)) ?? on(env.PATH);
  if (program) return program;
  throw new AgentError(
    "config",
    "A .gguf file needs llama-server, from llama.cpp. Put it beside this program or on PATH.",
  );
}

function freePort(): number {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** Reads to the end, because a server whose log is not read stops. */
async function lastLines(log: ReadableStream<Uint8Array>): Promise<string> {
  let kept = "";
  for await (const chunk of log) kept = tail(kept + Buffer.from(chunk).toString(), KEPT_LOG_CHARACTERS);
  return kept.trimEnd().split("\n").slice(-SHOWN_LOG_LINES).join("\n");
}

export class GgufServer {
  /** Resolves once the model is loaded. */
  readonly ready: Promise<Provider>;
  readonly #child: Subprocess<"ignore", "ignore", "pipe">;
  readonly #settings: Settings;
  readonly #port = freePort();
  readonly #key = crypto.randomUUID();

  constructor(settings: Settings, path: string, progress: (message: string) => void) {
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) throw new AgentError("config", `There is no model file ${path}.`);
    const context = settings.config.providers.gguf?.context ?? settings.env.LLAMA_ARG_CTX_SIZE ?? REQUESTED_WINDOW;
    const address = ["--host", "127.0.0.1", "--port", String(this.#port)];
    const argv = [findProgram(settings), "--model", path, ...address, "--ctx-size", String(context), "--jinja"];
    const withheld = Object.fromEntries(providerKeyVariables(settings).map((name) => [name, undefined]));
    // The key goes in the environment, because every user can read a command line.
    const env = { ...settings.env, ...withheld, LLAMA_API_KEY: this.#key };
    this.#settings = settings;
    this.#child = startProcess({ argv, cwd: settings.cwd, env }, ["ignore", "ignore", "pipe"]);
    this.ready = this.#load(`Loading ${basename(path)} (${(size / 1e9).toFixed(1)} GB)`, progress);
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  get exited(): Promise<unknown> {
    return this.#child.exited;
  }

  stop(): Promise<void> {
    return terminate(this.#child);
  }

  get #provider(): Provider {
    return {
      name: "gguf",
      row: { local: true, thinking: "template" },
      catalog: undefined,
      configured: this.#settings.config.providers.gguf,
      override: `http://127.0.0.1:${this.#port}`,
      key: this.#key,
      keyVariable: undefined,
      lacksKey: false,
      isServer: true,
    };
  }

  async #isHealthy(): Promise<boolean> {
    const init = { signal: AbortSignal.timeout(1000) };
    const response = await httpRequest(this.#settings, `${this.#provider.override}/health`, init).catch(
      () => undefined,
    );
    return response?.ok ?? false;
  }

  async #load(label: string, progress: (message: string) => void): Promise<Provider> {
    const log = lastLines(this.#child.stderr);
    const limit = this.#settings.config.network.first_token_timeout;
    const deadline = Date.now() + limit * 1000;
    let seconds = 0;
    const timer = setInterval(() => progress(`${label}: ${(seconds += PROGRESS_SECONDS)} s`), PROGRESS_SECONDS * 1000);
    progress(label);
    try {
      while (this.running && Date.now() < deadline) {
        if (await this.#isHealthy()) return this.#provider;
        await within(POLL_MS, this.#child.exited);
      }
    } finally {
      clearInterval(timer);
    }
    const why = this.running ? `in ${limit} seconds (network.first_token_timeout)` : "and has stopped";
    await this.stop();
    throw new AgentError("config", `llama-server did not load the model ${why}. Its log ends:\n${await log}`);
  }
}
