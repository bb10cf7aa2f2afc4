/** Gives the team code what it needs of the runtime. This is loaded with the first child or check. */
import { Crew } from "../team/crew.ts";
import type { Host } from "../team/member.ts";
import { gateOf, trustedLaunch } from "./authorize.ts";
import { openChild } from "./open.ts";
import type { Session } from "./session.ts";

const crews = new WeakMap<Session, Crew>();

const host: Host = {
  openChild(parent, spec, { resume, extras }) {
    const session = parent as Session;
    // The root's features, since a parent's own extras are not its children's.
    const features = [...extras, ...session.root.parts.features];
    return openChild(session, spec, { resume, features });
  },
  readable: (member, path) => gateOf(member as Session).readable(path, (member as Session).mode),
  launch: (member, argv) => trustedLaunch(member as Session)(argv),
};

export function crewOf({ root }: Session): Crew {
  return crews.getOrInsertComputed(root, () => new Crew(root, host));
}
