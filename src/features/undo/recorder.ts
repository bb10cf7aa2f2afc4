/** Connects a session and its children to the tracker: their calls go in, and what changed goes into their turns. */
import { isAbsolute, resolve } from "node:path";
import type { Action } from "../../policy/actions.ts";
import { changesOnlyTargets, targetsOf } from "../../policy/targets.ts";
import type { Effects } from "../../protocol/agents.ts";
import { messageOf } from "../../protocol/failure.ts";
import type { ToolResult } from "../../protocol/messages.ts";
import { GATE } from "../../session/authorize.ts";
import type { FeatureContext } from "../../session/feature.ts";
import type { Turn } from "../../strand/turn.ts";
import { displayPath, isInside } from "../../system/paths.ts";
import { rawPath, spelledOut } from "../../system/raw-names.ts";
import { Serial } from "../../system/serial.ts";
import type { Job } from "../../workspace/jobs.ts";
import { realTarget } from "../../workspace/resolve.ts";
import { addedTargets, inRebuiltFolder } from "../../workspace/survey.ts";
import { OUR_WORKTREES } from "../../workspace/tree-copy.ts";
import { isDirectory, same, touchesContent, type Step, type Version } from "../../workspace/version.ts";
import { ignoreTest } from "../../workspace/walk.ts";
import { Journal, treeRoot } from "./journal.ts";
import { isLostFromGit, type Findings } from "./records.ts";
import { shownChanges } from "./shown-changes.ts";
import { Store } from "./store.ts";
import { Tracker, type Call, type Intention } from "./tracker.ts";

const NOT_SAVED = "The call did not run, because the files could not be saved for undo first";
const GIT_LOST = "Data in .git was removed while a command ran. Undo can bring it back.";
/** A session that has been idle for this long gives up its index of the tree, which can be large. */
const IDLE_MS = 600_000;
const LOOK_EVERY_MS = 2000;
/** Looks come more slowly in a large tree, and beside a growing log, whose copies would push older turns out. */
const [MAX_TIME_SHARE, MAX_BYTES_A_MS] = [0.01, 20];

/** An earlier turn's job, such as a server, does not make what changes in this turn the agent's. */
function runningJobs(session: FeatureContext, from: number, to: number): Job[] {
  const own = session.workspace.jobs.all.filter(({ started, running }) => started >= from && started <= to && running);
  return own.concat([...session.children].flatMap((child) => runningJobs(child, from, to)));
}

export function intentionOf(
  session: FeatureContext,
  effects: Effects,
  actions: readonly Action[] | undefined,
): Intention {
  const { command, external, writes = [] } = effects;
  let targets = actions ? targetsOf(actions) : writes.map((path) => ({ path: realTarget(path) }));
  // The sandbox's temporary folder goes with the session.
  const { TMPDIR } = targets.length > 0 ? session.service(GATE).environment(session.mode) : {};
  if (TMPDIR && TMPDIR !== session.settings.env.TMPDIR)
    targets = targets.filter(({ path }) => !isInside(realTarget(TMPDIR), path));
  if (command === undefined && !external) return { targets, command: false, exact: true };
  const exact = !external && !!actions && changesOnlyTargets(actions);
  return { targets: exact ? targets : [...targets, ...addedTargets(session.settings)], command: true, exact };
}

type Credited = Pick<Turn, "files" | "originals">;

export class Recorder {
  readonly session: FeatureContext;
  /** False if changes are only noticed, for the turn's result. */
  readonly keeps: boolean;
  #tracker: Tracker | undefined;
  /** The turns that share in what each call changes. */
  readonly #calls = new Map<Call, Turn[]>();
  /** The calls that have left jobs running, and when those were started. */
  readonly #lingering = new Map<Call, [from: number, to: number]>();
  /** What each file held before a turn changed it. One that a command has put back is no change. */
  readonly #first = new WeakMap<Credited, Map<string, Version | null | undefined>>();
  readonly #queue = new Serial();
  /** The call that is ending, and what it is found to have changed. */
  #ending: { call: Call; steps: Step[] } | undefined;
  #changing = false;
  #warned = false;
  #idle: Timer | undefined;
  #nextLook: Timer | undefined;

  constructor(root: FeatureContext) {
    this.session = root;
    this.keeps = root.save && root.settings.config.undo.enabled;
  }

  /** Runs `work` while nothing else of this session snapshots or restores. */
  exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#queue.run(work);
  }

  /** Notes in the conversation how far the journal has come, so that a rewind can find this point again. */
  async mark(journal: Journal): Promise<void> {
    const { strand } = this.session;
    if (!strand.saved) return;
    const seen = Math.max(journal.lastTime, strand.state.journal?.seen ?? 0);
    await strand.setState("journal", { session: strand.id, seen });
  }

  /** Ignored files are no part of the result, unless a call named them; and then not those that are made again. */
  credit(turns: readonly Credited[], { steps, uncovered }: Findings, byCommand: boolean, shown?: Step[]): void {
    const { settings } = this.session;
    const { root = treeRoot(settings), contents = new Store(settings) } = this.#tracker?.place ?? {};
    const [cwd, ignored] = [realTarget(settings.cwd), ignoreTest(settings)];
    const lost = Object.keys(uncovered).map((path) => ({ path, before: undefined, after: undefined, inferred: false }));
    for (const { path, before, after, inferred } of [...steps.filter(touchesContent), ...lost]) {
      const real = resolve(root, path);
      const hidden = (): boolean =>
        ignored(real, false) && !ignored(root, true) && (inferred || inRebuiltFolder(root, real, ignored));
      const outside = isAbsolute(path) && !settings.addedDirs.some((directory) => isInside(directory, path));
      if (OUR_WORKTREES.test(path) || isLostFromGit({ path, inferred }) || (byCommand && (outside || hidden())))
        continue;
      const typed = real.startsWith(`${cwd}/`) ? settings.cwd + real.slice(cwd.length) : real;
      const absolute = rawPath(typed) === typed ? typed : spelledOut(typed);
      if (before !== undefined) shown?.push({ path: displayPath(settings.cwd, absolute), before, after });
      const original =
        before && (isDirectory(before) ? null : { mode: before.mode, read: () => contents.read(before) });
      for (const turn of turns) {
        turn.files.add(absolute);
        turn.originals.getOrInsert(absolute, original);
        const first = this.#first.getOrInsert(turn, new Map()).getOrInsert(absolute, before);
        if (byCommand && first !== undefined && after !== undefined && same(first, after)) turn.files.delete(absolute);
      }
    }
  }

  #trackerFor(journal: Journal | undefined): Tracker {
    const { settings, strand } = this.session;
    if (this.#tracker && this.#tracker.journal?.directory === journal?.directory) return this.#tracker;
    this.#tracker?.close();
    const tracker = new Tracker(settings, journal, strand.id);
    tracker.onFindings = (findings, call) => {
      const turns = (call && this.#calls.get(call)) ?? [...this.#calls.values()].flat();
      // What a scan finds after a command that named all its files is the work of another.
      const ending = this.#ending;
      if (findings.steps.some(isLostFromGit)) this.session.notice(GIT_LOST);
      const own = ending && (call ? call === ending.call : !ending.call.saved.exact);
      this.credit([...new Set(turns)], findings, call?.saved.command ?? true, own ? ending.steps : undefined);
    };
    return tracker;
  }

  async #begin(turn: Turn, intention: Intention): Promise<Call> {
    const { settings, strand, turns } = this.session;
    if (!this.#changing) {
      clearTimeout(this.#idle);
      this.#tracker = this.#trackerFor(this.keeps ? Journal.of(settings) : undefined);
      this.#changing = true;
    }
    // So that the session knows to look at the journal again, even if it is killed now.
    const { journal } = this.#tracker!;
    if (journal && !strand.state.journal) await this.mark(journal);
    await this.#lookAtJobs(false);
    const call = await this.#tracker!.begin(intention, turn.signal);
    this.#calls.set(call, [turn, turns.current ?? turn]);
    for (const path of settings.addedDirs.filter((one) => this.keeps && call.saved.unseen.includes(one)))
      this.session.warnOnce(`Undo does not cover what commands do to ${path} without naming it, as it holds too much.`);
    if (this.keeps && !this.#warned && !call.saved.exact) {
      const { notCovered } = this.#tracker!;
      this.#warned = true;
      if (notCovered.length > 0) {
        this.session.notice(`Undo does not cover what commands do to ${notCovered.join("; or to ")}.`, "info");
      }
    }
    return call;
  }

  async #end(call: Call, span: [from: number, to: number]): Promise<void> {
    const goesOn = call.saved.command && runningJobs(this.session, ...span).length > 0;
    this.#lingering.delete(call);
    try {
      await this.#tracker!.end(call, goesOn);
      if (goesOn) this.#lingering.set(call, span);
    } finally {
      if (!this.#lingering.has(call)) this.#calls.delete(call);
    }
  }

  /** Ends a call, and adds what it changed to its result if that is a command's. */
  async #endAndShow(call: Call, span: [from: number, to: number], result: ToolResult | undefined): Promise<void> {
    const { steps } = (this.#ending = { call, steps: [] as Step[] });
    await this.#end(call, span).finally(() => (this.#ending = undefined));
    if (result?.details?.kind !== "command" || steps.length === 0) return;
    const read = (version: Version): Buffer | undefined => this.#tracker?.place.contents?.read(version);
    result.details = { ...result.details, ...shownChanges(steps, read, (text) => this.session.redactor.text(text)) };
  }

  async #lookAtJobs(all: boolean): Promise<void> {
    for (const [call, span] of Array.from(this.#lingering)) {
      if (all || runningJobs(this.session, ...span).length === 0) await this.#end(call, span);
    }
  }

  /** Saves what a call may change, or throws. What it returns is to be called once the call has ended. */
  async before(turn: Turn, intention: Intention): Promise<(result?: ToolResult) => Promise<void>> {
    const call = await this.exclusively(() => this.#begin(turn, intention)).catch((error: unknown) => {
      turn.signal.throwIfAborted();
      throw new Error(`${NOT_SAVED}: ${messageOf(error)}. The user can free space, or set undo.enabled = false.`);
    });
    const from = Date.now();
    return (result) => this.#warnOnFailure(() => this.#endAndShow(call, [from, Date.now()], result));
  }

  /** The change has been made, so a failure to record it is no failure of the call or the turn. */
  #warnOnFailure(work: () => Promise<void>): Promise<void> {
    return this.exclusively(work).catch((error: unknown) =>
      this.session.notice(`Some changes could not be recorded, and undo will look for them again: ${messageOf(error)}`),
    );
  }

  /** Records what jobs have changed. With `ending`, later changes belong to another turn. */
  settle(ending: boolean): Promise<void> {
    return this.#warnOnFailure(async () => {
      if (!this.#changing) return;
      // A child in the background may be in the middle of a call.
      const last = ending && this.#calls.size === this.#lingering.size;
      await this.#lookAtJobs(true);
      if (!last) return;
      const tracker = this.#tracker!;
      for (const [call, span] of this.keeps ? this.#lingering : []) void this.#follow(tracker, call, span);
      this.#lingering.clear();
      this.#calls.clear();
      this.#changing = false;
      await this.#finish(tracker);
      if (tracker.journal) await this.mark(tracker.journal);
    });
  }

  #finish(tracker: Tracker): Promise<void> {
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => (tracker.following ? this.#idle?.refresh() : tracker.close()), IDLE_MS).unref();
    return tracker.finish().finally(() => this.#lookAgain(LOOK_EVERY_MS));
  }

  /** Saves what the user writes beside a job, before that can destroy it. */
  #lookAgain(afterMs: number): void {
    if (this.#nextLook || !this.#tracker?.following) return;
    const look = async (): Promise<void> => {
      const began = performance.now();
      const bytes = await this.lookAround();
      this.#nextLook = undefined;
      const share = Math.max((performance.now() - began) / MAX_TIME_SHARE, bytes / MAX_BYTES_A_MS);
      this.#lookAgain(Math.max(LOOK_EVERY_MS, share));
    };
    this.#nextLook = setTimeout(() => void look(), afterMs).unref();
  }

  async lookAround(): Promise<number> {
    let bytes = 0;
    await this.#warnOnFailure(async () => void (bytes = (await this.#tracker?.lookAround()) ?? 0));
    return bytes;
  }

  async #follow(tracker: Tracker, call: Call, span: [from: number, to: number]): Promise<void> {
    await Promise.all(runningJobs(this.session, ...span).map((job) => job.ended()));
    await this.#warnOnFailure(() => tracker.endLate(call));
  }

  /** Runs a command that belongs to no turn. A full disk must not keep a session from opening or closing. */
  async outsideTurn<Result>(intention: Intention, run: () => Promise<Result>): Promise<Result> {
    let call: Call | undefined;
    await this.#warnOnFailure(async () => {
      if (!this.#changing) this.#tracker = this.#trackerFor(Journal.of(this.session.settings));
      call = await this.#tracker!.begin(intention);
    });
    const tracker = this.#tracker!;
    const end = (): Promise<void> => tracker.endLate(call!).finally(() => this.#changing || this.#finish(tracker));
    return run().finally(() => call && this.#warnOnFailure(end));
  }

  async close(): Promise<void> {
    await this.#warnOnFailure(async () => this.#tracker?.endLeft());
    clearTimeout(this.#idle);
    clearTimeout(this.#nextLook);
    this.#tracker?.close();
  }
}
