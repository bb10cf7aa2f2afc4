import type { Settings } from "../../config/settings.ts";
import type { Listener } from "../../protocol/commands.ts";
import type { ReviewReport, ReviewRequest } from "../../protocol/review.ts";
import { MemoryStore } from "../../strand/memory.ts";
import { abortable } from "../../system/time.ts";
import { openSession } from "../open.ts";

export interface ReviewOptions {
  signal?: AbortSignal;
  onEvent?: Listener;
}

/** A review in a session of its own, which is not kept and starts no hook or server. */
export async function reviewAlone(
  settings: Settings,
  request: ReviewRequest,
  { signal, onEvent }: ReviewOptions = {},
): Promise<ReviewReport> {
  const options = { interactive: false, save: false, store: new MemoryStore() };
  const session = await openSession({ ...settings, safeMode: true }, options);
  session.subscribe((event) => {
    // The signal can come before there is a turn to stop.
    if (event.type === "turn_start" && signal?.aborted) session.turns.interrupt();
    return onEvent?.(event);
  });
  try {
    signal?.throwIfAborted();
    const report = session.send({ ...request, type: "review" });
    return await (signal ? abortable(report, signal) : report);
  } finally {
    await session.close();
  }
}
