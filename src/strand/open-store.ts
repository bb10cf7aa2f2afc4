import { join } from "node:path";
import type { Settings } from "../config/settings.ts";
import { JsonlStore } from "./jsonl.ts";
import type { Store } from "./store.ts";

/** The store that the settings name. */
export async function openStore(settings: Settings): Promise<Store> {
  return new JsonlStore(join(settings.dirs.data, "sessions"));
}
