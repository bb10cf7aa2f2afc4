import { serveAcp } from "../serve/acp/server.ts";
import type { Invocation } from "./command.ts";
import { settingsRequest } from "./settings.ts";
import { Shutdown } from "./shutdown.ts";

export async function acp(invocation: Invocation): Promise<number | undefined> {
  const shutdown = new Shutdown();
  await serveAcp(settingsRequest(invocation), shutdown.signal, () => shutdown.begin("SIGPIPE"));
  return shutdown.exitCode;
}
