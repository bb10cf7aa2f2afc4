import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

export function compaction(_session: Session): Feature {
  return {};
}
