import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Served } from "./served.ts";

/** A throwaway home and project for servers that know nothing but a scripted model. */
export class Scene {
  readonly root = mkdtempSync(join(tmpdir(), "agent-cluster-"));
  readonly project = join(this.root, "project");
  readonly #env: Record<string, string>;
  readonly #servers: Served[] = [];

  constructor(modelUrl: string) {
    mkdirSync(this.project);
    this.#env = {
      HOME: this.root,
      PATH: "/usr/bin:/bin",
      AGENT_MODEL: "anthropic/claude-sonnet-4-6",
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_API_KEY: "dummy-key-for-the-scripted-model",
    };
  }

  async serve(args: string[]): Promise<Served> {
    const binary = resolve(import.meta.dir, "../../dist/agent");
    const served = await Served.start({ binary, args, cwd: this.project, env: this.#env });
    this.#servers.push(served);
    return served;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#servers.map((served) => served.kill()));
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
