import type { Found } from "../../context/definitions.ts";
import { charactersFor, type Share } from "../../context/shares.ts";
import { AgentError } from "../../protocol/failure.ts";
import { nameMatches } from "../../tools/toolbox.ts";
import type { Session } from "../session.ts";

const WINDOW_WITHOUT_MODEL = 128_000;

export async function roomFor(session: Session, share: Share): Promise<number> {
  const model = await session.model().catch(() => undefined);
  return charactersFor(share, model?.info.window ?? WINDOW_WITHOUT_MODEL);
}

/** The items, once the user has heard of the files that were skipped. */
export function reported<Item>(session: Session, { items, problems }: Found<Item>): Item[] {
  for (const problem of problems) session.warnOnce(problem);
  return items;
}

export function requireSaving({ parts }: Session): void {
  if (!parts.save) throw new AgentError("usage", "This session keeps nothing on disk.");
}

/** Whether the model has a tool that is not declared, so that the prompt may mention it. */
export function offers({ settings, parts }: Session, tool: string): boolean {
  const matches = (pattern: string): boolean => nameMatches(pattern, tool);
  return !settings.config.tools.disabled.some(matches) && (parts.spec.tools?.some(matches) ?? true);
}
