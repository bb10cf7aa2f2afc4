import { closeGate, grantsIn } from "../authorize.ts";
import type { Feature } from "../feature.ts";
import { modeTeller } from "../policy/mode-note.ts";
import type { Session } from "../session.ts";

export function permissions(session: Session): Feature {
  const { settings } = session.root;
  const trust = () => import("../policy/trust.ts");
  return {
    beforeStep: modeTeller(session),
    close: () => closeGate(session),
    handlers: {
      trust_status: async () => (await trust()).trustStatus(settings),
      async trust({ digest }) {
        (await trust()).grantTrust(settings, digest);
        return null;
      },
      grants: () => ({ grants: grantsIn(session).list() }),
      revoke: ({ rule }) =>
        grantsIn(session)
          .revoke(rule)
          .then(() => null),
    },
  };
}
