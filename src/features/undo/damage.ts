import type { Settings } from "../../config/settings.ts";
import { spelledOut } from "../../system/raw-names.ts";
import { History, WHOLE_TREE } from "./history.ts";
import { Journal } from "./journal.ts";
import { fileOf, Store } from "./store.ts";
import { TreeIndex } from "./tree-index.ts";

export interface Damage {
  /** How many contents were read. */
  checked: number;
  /** The files that an undo or a redo could not restore. */
  lost: string[];
  /** Damaged copies of files as they are now, which the next turn saves afresh. */
  stale: number;
  /** Lines of the journal that cannot be read. */
  lines: number;
}

/** Reads all that this tree's undo relies on. */
export function findDamage(settings: Settings): Damage {
  const [journal, store] = [Journal.of(settings), new Store(settings)];
  const records = journal.after(0);
  const [history, background] = [new History(records), new History(records, { ...WHOLE_TREE, background: true })];
  const whole = new Map<string, boolean>();
  const isWhole = (at: string, hash: string): boolean =>
    whole.getOrInsertComputed(at, () => !!store.read({ at, hash }));
  const turns = [...history.inForce, ...background.inForce];
  const steps = [...turns.flatMap(({ remaining }) => remaining!), ...(history.redoable?.steps ?? [])];
  const lost = steps.filter(({ before }) => before?.at && !isWhole(before.at, before.hash));
  const { places = [], hashes = [] } = TreeIndex.load(store.path(journal.indexName)) ?? {};
  const stale = places.filter((at, row) => at && !isWhole(at, hashes[row]!));
  for (const name of new Set(stale.map(fileOf))) store.distrust(name);
  return {
    lines: journal.damaged.size,
    checked: whole.size,
    lost: [...new Set(lost.map(({ path }) => spelledOut(path)))],
    stale: stale.length,
  };
}
