import type { Client } from "../protocol/commands.ts";
import { openSession } from "../runtime/open.ts";
import type { Invocation } from "./command.ts";
import { settingsOf } from "./settings.ts";

/** A session for a surface of this command line. */
export function connect(invocation: Invocation, options: { resume?: string; interactive: boolean }): Promise<Client> {
  return openSession(settingsOf(invocation), { ...options, save: !invocation.flags.has("no-save") });
}
