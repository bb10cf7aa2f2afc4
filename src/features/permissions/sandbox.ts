import type { CheckedCall } from "../../engine/agent.ts";
import { HOW_TO_LEAVE } from "../../policy/gate.ts";
import { NO_SANDBOX } from "../../policy/sandbox/sandbox.ts";
import { UV_MISSED_CACHE } from "../../policy/sandbox/toolchains.ts";
import { messageOf } from "../../protocol/failure.ts";
import type { ToolResult } from "../../protocol/messages.ts";
import { GATE, SANDBOX } from "../../session/authorize.ts";
import type { Feature, FeatureContext } from "../../session/feature.ts";
import { displayPath } from "../../system/paths.ts";
import type { Job } from "../../workspace/jobs.ts";
import { Pacer } from "../../workspace/pacer.ts";
import { NetworkRequests, NO_NETWORK } from "./network-requests.ts";
import { refusedFiles } from "./refusals.ts";
import { tripwire, type TakenBack } from "./tripwire.ts";

const RECHECK_MS = 500;
const MANY_COPIES = 200;
/** Longer than a file's time can lag the clock. */
const CLOCK_TICK_MS = 15;
const COPYING =
  "Installed packages are hard links into a store that other projects use. This project is getting its own copies, so that no command can change theirs.";
const UV_AGAIN = "uv had only its cache, and may now ask for the hosts that it needs. Run the command again.";
/** Husky, lefthook and their like set up git hooks from an install's scripts. */
const INSTALL = /\b(?:npm|pnpm|yarn|bun) (?:ci|i|install|add)\b|\byarn\s*(?:$|[;&|]|\d?>|--)/;
const HOOKS_LEFT_OUT =
  "The git hooks that the install set up were taken back, since they would run outside the sandbox. The rest of it stands. The user gets them by running the install once.";
const ONLY_BY_PROXY = "The sandbox reaches other machines only through its HTTP proxy, which this program did not use.";
const OWN_TMP =
  "A command wrote that path in the sandbox's own /tmp, which only commands see. Have one copy it to $TMPDIR.";

export function sandbox(session: FeatureContext): Feature {
  /** Takes back changes to the guarded files. It is set while anything runs in the sandbox. */
  let restore: (() => TakenBack[]) | undefined;
  let running: CheckedCall | undefined;
  /** The jobs that have outlived their sandboxed command. */
  let backgroundJobs: Job[] = [];
  /** For each sandboxed command that is running. */
  const requests = new Map<CheckedCall, NetworkRequests>();
  let recheck: Timer | undefined;
  let watching = false;
  let checked = session.parent !== undefined;

  function warnIfMissing(): void {
    const configured = session.settings.config.sandbox.mode !== "off";
    if (checked || (!configured && session.mode !== "auto")) return;
    checked = true;
    if (session.service(SANDBOX).backend) return;
    const meanwhile = session.settings.policy?.sandboxed
      ? "The policy requires one, so no command runs. Install bubblewrap."
      : configured
        ? "Every command will ask before it runs unconfined. Install bubblewrap, or pass --set sandbox.mode=off."
        : "Commands will ask, as in accept-edits. Install bubblewrap, or use --allow or --mode free.";
    session.notice(`${NO_SANDBOX} ${meanwhile}`);
  }

  function arm(): void {
    restore ??= tripwire(session.service(SANDBOX).guarded);
  }

  /** Whether a job, or a daemon that has left one, still runs inside. */
  function inhabited(): boolean {
    backgroundJobs = backgroundJobs.filter((job) => job.running);
    if (backgroundJobs.length > 0) return true;
    return (session.serviceIfOpen(SANDBOX)?.network?.loopback.processes().length ?? 0) > 0;
  }

  async function publishPorts(): Promise<void> {
    for (const [inside, outside] of (await session.serviceIfOpen(SANDBOX)?.network?.publish()) ?? []) {
      const message = `Port ${inside} of the sandbox can be reached from this machine at http://localhost:${outside}.`;
      session.notice(message, "info");
      if (inside !== outside) session.note(message);
    }
  }

  /** Says what was changed from the sandbox that must not be. */
  function inspect(): string | undefined {
    clearTimeout(recheck);
    const installing = INSTALL.test(running?.effects.command ?? "");
    running = undefined;
    const lives = (restore !== undefined || watching) && inhabited();
    const taken = restore?.() ?? [];
    if (lives) {
      arm();
      recheck = setTimeout(inspectOrWarn, RECHECK_MS).unref();
      publishPorts().catch((error: unknown) =>
        session.warnOnce(`A port of the sandbox could not be opened: ${messageOf(error)}`),
      );
    } else {
      restore = undefined;
      if (watching) session.serviceIfOpen(SANDBOX)?.network?.unpublish();
    }
    watching = lives;
    if (taken.length === 0) return undefined;
    if (installing && taken.every(({ hooks }) => hooks)) {
      session.warnOnce(HOOKS_LEFT_OUT);
      return HOOKS_LEFT_OUT;
    }
    const paths = taken.map(({ path }) => displayPath(session.settings.cwd, path));
    const message = `A sandboxed command may not change ${paths.join(", ")}. That was taken back; any new content is kept beside it as *.rejected.`;
    session.notice(message);
    return message;
  }

  function inspectOrWarn(): void {
    try {
      inspect();
    } catch (error) {
      session.notice(`The files that the sandbox guards could not be checked: ${messageOf(error)}`);
    }
  }

  /** A command's start would do this too, but in one go and without a word. */
  async function separateSharedFiles(signal: AbortSignal): Promise<void> {
    const { sharedFiles } = session.service(SANDBOX);
    const pacer = new Pacer(signal);
    let copies = 0;
    for (const _ of sharedFiles.separate(session.service(GATE).places.workspaces)) {
      if (++copies === MANY_COPIES) session.notice(COPYING, "info");
      if (pacer.due) await pacer.yield();
    }
    // What a command changed is known by its time, and the copies are not its doing.
    if (copies > 0) await Bun.sleep(CLOCK_TICK_MS);
    for (const [path, error] of sharedFiles.failed)
      session.warnOnce(`${path} is read-only in the sandbox: its hard links could not be copied. ${messageOf(error)}`);
  }

  /** What the sandbox kept from a command that has ended. */
  async function refusals(asking: NetworkRequests, { ok, output }: ToolResult): Promise<string[]> {
    const box = session.service(SANDBOX);
    const files = refusedFiles(output, ok, box, session.service(GATE).places);
    // Programs look for a route of their own accord, so that alone is no sign of trouble.
    const direct = box.network?.loopback.triedOutside() && NO_NETWORK.test(output) ? [ONLY_BY_PROXY] : [];
    for (const remark of [...files, ...direct]) session.warnOnce(remark);
    const leave = files.length + direct.length > 0 && session.mode === "auto" ? [HOW_TO_LEAVE] : [];
    const again = !box.uvNeedsNetwork && !asking.readOnly && UV_MISSED_CACHE.test(output) ? [UV_AGAIN] : [];
    box.uvNeedsNetwork ||= again.length > 0;
    return [...(await asking.settle(ok, output)), ...again, ...files, ...direct, ...leave];
  }

  return {
    open: warnIfMissing,
    beforeStep: warnIfMissing,
    async beforeTool(turn, call, { sandboxed, readOnly }) {
      if (sandboxed && !readOnly) await separateSharedFiles(turn.signal);
      if (sandboxed) requests.set(call, new NetworkRequests(session, turn, call, readOnly));
      inspect();
      if (readOnly && !sandboxed) return;
      clearTimeout(recheck);
      running = sandboxed ? call : undefined;
      // A call outside the sandbox may have permission to change those files.
      if (sandboxed) arm();
      else restore = undefined;
    },
    async afterTool(_turn, call, result) {
      const { details } = result;
      const asking = requests.get(call);
      if (asking && details?.kind === "command" && details.job)
        backgroundJobs.push(session.workspace.jobs.find(details.job));
      const undone = !running || running === call ? inspect() : undefined;
      // What a command that only reads has printed is the text of files.
      const remarks = asking && !(asking.readOnly && result.ok) ? await refusals(asking, result) : [];
      // To call the install a failure would send the model out of the sandbox, with every package's scripts.
      if (asking && undone === HOOKS_LEFT_OUT) remarks.unshift(undone);
      else if (asking && undone) {
        remarks.unshift(undone, ...(session.mode === "auto" && !remarks.includes(HOW_TO_LEAVE) ? [HOW_TO_LEAVE] : []));
        result.ok = false;
      }
      if (remarks.length > 0) result.output += `\n[${remarks.join(" ")}]`;
    },
    endTool(call) {
      requests.get(call)?.close();
      requests.delete(call);
      if (call.effects.reads?.some((path) => session.serviceIfOpen(SANDBOX)?.isPrivateCopy(path)))
        session.note(OWN_TMP);
    },
    afterTurn() {
      inspect();
      if (!session.parent) session.serviceIfOpen(SANDBOX)?.hosts.once.clear();
    },
    async close() {
      await Promise.all(backgroundJobs.splice(0).map((job) => job.stop()));
      inspect();
      clearTimeout(recheck);
    },
  };
}
