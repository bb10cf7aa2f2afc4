import type { OutsideAgent } from "../../links/outside/agent.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

/** The outside agent that waits for a session's next turn, and the message before its last reply. */
export const outsideAgents = new WeakMap<Session, { agent: OutsideAgent; terms: string; heard?: Message }>();

export function outsideAgent(session: Session): Feature {
  return { close: () => outsideAgents.get(session)?.agent.stop() };
}
