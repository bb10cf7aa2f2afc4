/** What a turn has used and done, stored with its prompt so that its limits and result span every server that runs it. */
import type { Turn } from "../engine/turn.ts";
import { AgentError } from "../protocol/failure.ts";

export interface Progress extends Pick<Turn, "usage" | "steps" | "denied"> {
  began: number;
  files: string[];
}

export function progressOf({ usage, steps, denied, files }: Turn, began: number): Progress {
  return { began, usage, steps, denied, files: [...files] };
}

/** Starts a turn from where another left off. The result is to be called when it has ended. */
export function resumeFrom(progress: Progress, turn: Turn): () => void {
  turn.spend(progress.usage);
  turn.steps = progress.steps;
  turn.denied.push(...progress.denied);
  for (const path of progress.files) turn.files.add(path);
  const { time } = turn.limits;
  const timeUp = (): void => turn.abort(new AgentError("max_time", `The time limit of ${time} s was reached.`));
  const timer = time ? setTimeout(timeUp, Math.max(0, progress.began + time * 1000 - Date.now())) : undefined;
  return () => clearTimeout(timer);
}
