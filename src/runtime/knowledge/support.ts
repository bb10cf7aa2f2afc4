import { charactersFor, type Share } from "../../context/shares.ts";
import type { Session } from "../session.ts";

const WINDOW_WITHOUT_MODEL = 128_000;
const warned = new WeakMap<Session, Set<string>>();

export async function roomFor(session: Session, share: Share): Promise<number> {
  const model = await session.model().catch(() => undefined);
  return charactersFor(share, model?.info.window ?? WINDOW_WITHOUT_MODEL);
}

/** Files are read again at each turn and by each child, but the user hears of a problem once. */
export function warnOnce({ root }: Session, message: string): void {
  const said = warned.getOrInsertComputed(root, () => new Set());
  if (!said.has(message)) root.notice(message);
  said.add(message);
}
