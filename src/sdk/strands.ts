/** `strand-agent/strands`: saved sessions without the engine. It needs Bun. */
export type { Entry, EntryBody, StrandHeader, StrandSummary } from "../protocol/entries.ts";
export { AgentError } from "../protocol/failure.ts";
export type { Message } from "../protocol/messages.ts";
export { copyStrand } from "../strand/copy.ts";
export { MemoryStore } from "../strand/memory.ts";
export { openStoreAt, type StoreAddress } from "../strand/open-store.ts";
export { replay } from "../strand/replay.ts";
export type { Draft, ListQuery, Store, StoredStrand, StrandWriter } from "../strand/store.ts";
export { Strand } from "../strand/strand.ts";
export { branchOf, fold, readWhole, resolveId } from "../strand/tree.ts";
