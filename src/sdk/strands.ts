/** `strand-agent/strands`: saved sessions without the engine. It needs Bun. */
import { loadSettings } from "../config/settings.ts";
import { openStore as openConfigured } from "../strand/open-store.ts";
import type { Store } from "../strand/store.ts";

export type { Entry, EntryBody, StrandHeader, StrandSummary } from "../protocol/entries.ts";
export { AgentError } from "../protocol/failure.ts";
export type { Message } from "../protocol/messages.ts";
export { copyStrand } from "../strand/copy.ts";
export { MemoryStore } from "../strand/memory.ts";
export { replay } from "../strand/replay.ts";
export type { Draft, ListQuery, Store, StoredStrand, StrandWriter } from "../strand/store.ts";
export { Strand } from "../strand/strand.ts";
export { branchOf, fold, readWhole, resolveId } from "../strand/tree.ts";

/** A directory, `sqlite:FILE` or a `postgres://` URL. By default, the store that the command line would use. */
export async function openStore(store?: string): Promise<Store> {
  return openConfigured(loadSettings({ cwd: process.cwd(), env: process.env, overrides: store ? { store } : {} }));
}
