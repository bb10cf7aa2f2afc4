import type { CheckedCall } from "../../engine/agent.ts";
import { NO_SANDBOX } from "../../policy/sandbox/sandbox.ts";
import { tripwire } from "../../policy/sandbox/tripwire.ts";
import { displayPath } from "../../system/paths.ts";
import { closeGate, gateOf, grantsIn } from "../authorize.ts";
import type { Feature } from "../feature.ts";
import { HOW_TO_LEAVE, modeTeller } from "../policy/mode-note.ts";
import type { FeatureMaker, Session } from "../session.ts";

const SANDBOX_SYMPTOM =
  /permission denied|not permitted|read-only file|unreachable|EACCES|EPERM|EAI_AGAIN|ENETUNREACH|ENOTFOUND|resolve host|name resolution|(?:couldn't|could not|failed to) connect/i;

function permissions(session: Session): Feature {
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

function sandbox(session: Session): Feature {
  let armed: { call: CheckedCall; restore: () => string[] } | undefined;
  let checked = session.parent !== undefined;

  function warnIfMissing(): void {
    const configured = session.settings.config.sandbox.mode !== "off";
    if (checked || (!configured && session.mode !== "auto")) return;
    checked = true;
    if (gateOf(session).sandbox.backend) return;
    const meanwhile = configured
      ? "Every command will ask before it runs unconfined. Install bubblewrap, or pass --set sandbox.mode=off."
      : "Commands will ask, as in accept-edits. Install bubblewrap, or use --allow or --mode free.";
    session.notice(`${NO_SANDBOX} ${meanwhile}`);
  }

  /** Says what the last sandboxed command changed that it must not. */
  function disarm(): string | undefined {
    const paths = armed?.restore().map((path) => displayPath(session.settings.cwd, path)) ?? [];
    armed = undefined;
    if (paths.length === 0) return undefined;
    const message = `A sandboxed command may not change ${paths.join(", ")}. That was taken back; any new content is kept beside it as *.rejected.`;
    session.notice(message);
    return message;
  }

  return {
    open: warnIfMissing,
    beforeStep: warnIfMissing,
    beforeTool(_turn, call, { sandboxed }) {
      disarm();
      if (sandboxed) armed = { call, restore: tripwire(gateOf(session).sandbox.guarded) };
    },
    afterTool(_turn, call, result) {
      if (armed?.call !== call) return;
      const undone = disarm();
      if (!undone && (result.ok || !SANDBOX_SYMPTOM.test(result.output))) return;
      const remarks = [undone ?? "The sandbox may be the cause.", session.mode === "auto" && HOW_TO_LEAVE];
      result.output += `\n[${remarks.filter(Boolean).join(" ")}]`;
      result.ok = false;
    },
    afterTurn: () => void disarm(),
  };
}

function hooks(session: Session): Feature {
  const { config, safeMode } = session.settings;
  if (config.hooks.length === 0 || safeMode) return {};
  // It becomes the real feature as it opens, which is before any other of its methods is called.
  const feature: Feature = {
    async open() {
      Object.assign(feature, (await import("../policy/hooks.ts")).hooksFeature(session));
      await feature.open?.();
    },
  };
  return feature;
}

export const policyFeatures: FeatureMaker[] = [permissions, sandbox, hooks];
