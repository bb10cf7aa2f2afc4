import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

/** Questions and plans for the user. They are offered only where someone is there to answer. */
export function asking(session: Session): Feature {
  if (!session.parts.interactive) return {};
  const load = async () => (await import("../asking.ts")).askingTools(session);
  return { toolGroups: () => [{ names: ["ask_user", "present_plan"], load }] };
}
