/** Serves a model file with `llama-server`, on a private port and for this process alone. */
import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Settings } from "../config/settings.ts";
import { AgentError } from "../protocol/failure.ts";
import { httpRequest } from "../system/http.ts";
import { streamProcess, terminate } from "../system/process.ts";
import { tail } from "../system/text.ts";
import { within } from "../system/time.ts";
import { providerKeyVariables } from "./keys.ts";
import type { Provider } from "./provider.ts";
import { REQUESTED_WINDOW } from "./served.ts";

const POLL_MS = 50;
const PROGRESS_SECONDS = 5;
const KEPT_LOG = 1500;

function findServer({ env }: Settings): string {
  const program =
    Bun.which("llama-server", { PATH: dirname(process.execPath) }) ??
    Bun.which("llama-server", { PATH: env.PATH ?? "" });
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

export class GgufServer {
  /** Resolves once the model is loaded. */
  readonly ready: Promise<Provider>;
  readonly #child: ReturnType<typeof streamProcess>;
  #log = "";

  constructor(settings: Settings, path: string, progress: (message: string) => void) {
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) throw new AgentError("config", `There is no model file ${path}.`);
    const configured = settings.config.providers.gguf;
    const [port, key] = [freePort(), crypto.randomUUID()];
    const withheld = Object.fromEntries(providerKeyVariables(settings).map((name) => [name, undefined]));
    const context = configured?.context ?? settings.env.LLAMA_ARG_CTX_SIZE ?? REQUESTED_WINDOW;
    const flags = [
      "--model",
      path,
      "--host",
      "127.0.0.1",
      "--port",
      String(port),
      "--ctx-size",
      String(context),
      "--jinja",
    ];
    // The key goes in the environment, because every user can read a command line.
    const env = { ...settings.env, ...withheld, LLAMA_API_KEY: key };
    const keepLog = (chunk: Uint8Array): void =>
      void (this.#log = tail(this.#log + Buffer.from(chunk).toString(), KEPT_LOG));
    this.#child = streamProcess({ argv: [findServer(settings), ...flags], cwd: settings.cwd, env }, keepLog);

    const override = `http://127.0.0.1:${port}`;
    const row = { local: true, thinking: "template" } as const;
    const provider = {
      name: "gguf",
      row,
      catalog: undefined,
      configured,
      override,
      key,
      keyVariable: undefined,
      lacksKey: false,
      isServer: true,
    };
    const loading = `Loading ${basename(path)} (${(size / 1e9).toFixed(1)} GB)`;
    this.ready = this.#awaitHealth(settings, `${override}/health`, (seconds) =>
      progress(seconds ? `${loading}: ${seconds} s` : loading),
    ).then(() => provider);
  }

  stop(): Promise<void> {
    return terminate(this.#child);
  }

  async #awaitHealth(settings: Settings, url: string, report: (seconds: number) => void): Promise<void> {
    const started = Date.now();
    const limit = settings.config.network.first_token_timeout;
    for (let nextReport = 0; ;) {
      const seconds = (Date.now() - started) / 1000;
      if (seconds >= nextReport) {
        report(nextReport);
        nextReport += PROGRESS_SECONDS;
      }
      const health = await httpRequest(settings, url, { signal: AbortSignal.timeout(1000) }).catch(() => undefined);
      if (health?.ok) return;
      if (await within(POLL_MS, this.#child.exited)) {
        throw new AgentError(
          "config",
          `llama-server could not load the model. Its log ends:\n${this.#log.replace(/^.*\n(?=[^]{1000})/, "").trim()}`,
        );
      }
      if (seconds > limit) {
        await this.stop();
        throw new AgentError(
          "timeout",
          `llama-server did not load the model in ${limit} seconds (network.first_token_timeout).`,
        );
      }
    }
  }
}
