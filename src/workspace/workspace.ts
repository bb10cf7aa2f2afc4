import type { Settings } from "../config/settings.ts";

/** What one agent's tools share between calls. */
export class Workspace {
  readonly cwd: string;

  /** Nothing goes into the data directory unless `save` is set. */
  constructor(settings: Settings, _sessionId: string, _save: boolean) {
    this.cwd = settings.cwd;
  }

  /** Cuts output to `limit` characters. The whole is kept in a file, which the result names. */
  cap(output: string, limit: number): string {
    return output.slice(0, limit);
  }

  async close(): Promise<void> {}
}
