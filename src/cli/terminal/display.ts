import type { Settings } from "../../config/settings.ts";
import { AgentError } from "../../protocol/failure.ts";
import { hasTerminal } from "../../tui/device/tty.ts";
import { Display } from "../../tui/display.ts";
import { Shutdown } from "../shutdown.ts";

/**
 * Takes the terminal for `work`, and gives it back however that ends. `stopped` resolves on a signal. Without a
 * terminal, it throws `otherwise`.
 */
export async function withDisplay(
  settings: Settings,
  otherwise: string,
  work: (display: Display, stopped: Promise<unknown>) => Promise<unknown>,
): Promise<number | undefined> {
  if (!hasTerminal()) throw new AgentError("usage", otherwise);
  const shutdown = new Shutdown();
  const stopped = new Promise((resolve) => shutdown.signal.addEventListener("abort", resolve));
  const display = new Display(settings.env, settings.config.terminal);
  await work(display, stopped).finally(() => display.close());
  return shutdown.exitCode;
}
