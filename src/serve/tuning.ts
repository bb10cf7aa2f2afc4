import type { Environment } from "../system/paths.ts";
import { selfCommand } from "../system/version.ts";

/** What a server needs of Bun, which reads these only as it starts. */
const TUNING = {
  // Requests past the 256th would wait, and each streaming session has one open.
  BUN_CONFIG_MAX_HTTP_REQUESTS: "65535",
  // On a large machine the heap would grow to several times what is live before it is collected.
  BUN_JSC_largeHeapSize: "8388608",
  BUN_JSC_smallHeapGrowthFactor: "1.2",
  BUN_JSC_heapGrowthMaxIncrease: "0.3",
};

/** Replaces this process with a tuned one, unless it is that. Gives the environment for commands to run in. */
export function restartTuned(env: Environment): Environment {
  if (process.platform !== "win32" && Object.keys(TUNING).some((name) => env[name] === undefined)) {
    process.execve!(process.execPath, [...selfCommand(), ...process.argv.slice(2)], { ...TUNING, ...env });
  }
  const tuning: Environment = TUNING;
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => tuning[name] !== value));
}
