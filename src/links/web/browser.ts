import type { Environment } from "../../system/paths.ts";
import { webUrl } from "./guard.ts";

/** Tries to open a page in the user's browser, which outlives us. Callers show the address too. */
export function openInBrowser(address: string, env: Environment): void {
  const { href } = webUrl(address);
  const desktop = process.platform === "darwin" ? "open" : (env.DISPLAY ?? env.WAYLAND_DISPLAY) && "xdg-open";
  const program = Bun.which(env.BROWSER || desktop || "", { PATH: env.PATH ?? "" });
  if (program) Bun.spawn([program, href], { env, stdio: ["ignore", "ignore", "ignore"], detached: true }).unref();
}
