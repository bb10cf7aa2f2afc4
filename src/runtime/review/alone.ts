import type { Settings } from "../../config/settings.ts";
import type { Listener } from "../../protocol/commands.ts";
import type { ReviewReport, ReviewRequest } from "../../protocol/review.ts";
import { saveTrace } from "../../review/traces.ts";
import { MemoryStore } from "../../strand/memory.ts";
import { Strand } from "../../strand/strand.ts";
import { releaseModels } from "../choose-model.ts";
import { checkCommand, Session } from "../session.ts";
import { reviewAsTurn } from "./turns.ts";

export interface ReviewOptions {
  signal?: AbortSignal;
  onEvent?: Listener;
}

/** A review in a session of its own, which is not kept and has no features: it starts no hook or MCP server. */
export async function reviewAlone(
  settings: Settings,
  request: ReviewRequest,
  { signal, onEvent = () => {} }: ReviewOptions = {},
): Promise<ReviewReport> {
  const checked = checkCommand({ ...request, type: "review" }) as ReviewRequest;
  const strand = Strand.begin(new MemoryStore(), { cwd: settings.cwd });
  const session = new Session({
    settings,
    strand,
    spec: { name: "main" },
    features: [],
    interactive: false,
    save: false,
  });
  session.subscribe(onEvent);
  for (const notice of settings.notices) session.notice(notice);
  try {
    return saveTrace(settings, await reviewAsTurn(session, checked, signal));
  } finally {
    await session.close();
    await releaseModels(session);
  }
}
