import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

export function review(_session: Session): Feature {
  return {};
}
