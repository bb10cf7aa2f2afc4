import type { Turn } from "../engine/turn.ts";
import { displayPath } from "../system/paths.ts";
import type { Session } from "./session.ts";

const MOST_REMEMBERED = 40;

/** The files that the session has changed most recently, the running turn included. */
export function changedFiles({ strand, settings }: Session, turn: Turn): string[] {
  const earlier = (strand.state.changed as string[] | undefined) ?? [];
  const now = [...turn.files].map((path) => displayPath(settings.cwd, path));
  return [...new Set(earlier).difference(new Set(now)), ...now].slice(-MOST_REMEMBERED);
}
