/** Notices when a server has dropped part of a prompt and answered all the same. */
import type { ModelRequest } from "../models/model.ts";
import type { Message } from "../protocol/messages.ts";

/** No server loads a smaller window, so a lower count is about something else. */
const SMALLEST_WINDOW = 2000;
const WINDOW_STEP = 1024;
const WINDOW_SLACK = 8;

export interface Truncation {
  /** The window that the prompt was cut to, if the count is as round as a window is. */
  window: number | undefined;
}

function hasMedia(message: Message): boolean {
  return message.role === "tool"
    ? Boolean(message.media?.length)
    : message.content.some(({ type }) => type === "media");
}

/** Our estimate can be high by half for text and by any amount for media, so only a wide gap counts. */
export function detectTruncation({ estimatedInput, messages }: ModelRequest, counted: number): Truncation | undefined {
  const step = Math.ceil(counted / WINDOW_STEP) * WINDOW_STEP;
  const round = step - counted <= WINDOW_SLACK && Number.isInteger(Math.log2(step));
  if (counted < SMALLEST_WINDOW || estimatedInput < counted * (round ? 1.5 : 2) || messages.some(hasMedia))
    return undefined;
  return { window: round ? step : undefined };
}
