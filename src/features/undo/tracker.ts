/** Finds what one session changes, call by call, and writes it into the tree's journal. */
import type { Settings } from "../../config/settings.ts";
import type { Target } from "../../policy/targets.ts";
import { isInside } from "../../system/paths.ts";
import { spelledOut } from "../../system/raw-names.ts";
import { blame, type Difference, type Moment } from "./blame.ts";
import { GitCopy } from "./git-copy.ts";
import { headOf } from "./head.ts";
import { HeldFiles } from "./held.ts";
import { treeRoot, type Journal } from "./journal.ts";
import { Marker } from "./marker.ts";
import { Mirror } from "./mirror.ts";
import { authorOf, noFindings, type Changed, type Findings, type JournalRecord } from "./records.ts";
import { isEmpty, othersSteps, recover } from "./recover.ts";
import { isUnder } from "./scan.ts";
import { contentsInMemory, filesOf, Store } from "./store.ts";
import { WATCH_FROM } from "../../system/watcher.ts";
import { forgetExpired } from "./expire.ts";
import { compareTargets, saveTargets, type Copy, type Place, type SavedTargets } from "./targets.ts";
import { TreeIndex } from "./tree-index.ts";

export interface Intention {
  targets: readonly Target[];
  command: boolean;
  /** Nothing but the targets can change. */
  exact: boolean;
  /** It is no part of a turn's work, so a plain undo leaves what it changes. */
  background?: boolean;
}

/** A call that has begun. */
export type Call = { saved: SavedTargets; intention: Intention };

type Suspect = "turn" | "background" | undefined;

function overlap(one: Intention, other: Intention): boolean {
  const within = (inner: Intention, outer: Intention): boolean => {
    const paths = new Set(outer.targets.map(({ path }) => path));
    return inner.targets.some(({ path }) => isUnder(paths, path));
  };
  return within(one, other) || within(other, one);
}

const newTurn = () => ({ id: crypto.randomUUID().slice(-12), began: Date.now(), records: [] as JournalRecord[] });

/** Its methods run one at a time. If one fails, what is pending is left in the turn's marker, as by a kill. */
export class Tracker {
  readonly place: Place;
  /** Hears of each part of the turn's changes. */
  onFindings: (findings: Findings, call?: Call) => void = () => {};
  readonly #session: string;
  /** Both are undefined if nothing may be kept. */
  readonly journal: Journal | undefined;
  readonly #store: Store | undefined;
  readonly #watchFrom: number;
  readonly #held: HeldFiles;
  readonly #calls = new Set<Call>();
  /** The calls that have outlived their turn. What changes beside them is in the background. */
  readonly #left = new Set<Call>();
  readonly #copies = new Map<string, Copy>();
  #turn: ReturnType<typeof newTurn> | undefined;
  #marker: Marker | undefined;
  #mirror: Mirror | undefined;
  #baseline: Moment | undefined;
  /** The save of the index that the marker has. */
  #linked: number | undefined;

  constructor(settings: Settings, journal: Journal | undefined, session: string, watchFrom = WATCH_FROM) {
    const { review, verifier, verify } = settings.config;
    const reviewed = review.own_changes || verify.command || (verifier.enabled ?? verifier.model);
    this.#session = session;
    this.journal = journal;
    this.#store = journal && new Store(settings);
    this.#watchFrom = watchFrom;
    const contents = this.#store ?? (reviewed ? contentsInMemory() : undefined);
    this.place = { root: journal?.root ?? treeRoot(settings), settings, contents };
    this.#held = new HeldFiles(this.place);
  }

  get #inHome(): boolean {
    return isInside(this.place.root, this.place.settings.dirs.home);
  }

  /** Whose commands are running that may change what they do not name. */
  get #suspect(): Suspect {
    const open = this.#inHome ? [] : [...this.#calls, ...this.#left].filter(({ saved }) => !saved.exact);
    if (open.length === 0) return undefined;
    return open.every(({ intention }) => intention.background) ? "background" : "turn";
  }

  /** Whether something from an earlier turn is still running. */
  get following(): boolean {
    return this.#left.size > 0;
  }

  get #lastTime(): number {
    return this.journal?.lastTime ?? this.#turn!.records.length;
  }

  /** What a command can change beyond undoing without naming it, for the user. */
  get notCovered(): string[] {
    if (this.#inHome) return ["any file that they do not name, since this is or holds the home directory"];
    return this.#mirror?.notCovered.map(spelledOut) ?? [];
  }

  #known(since: number, call?: Call) {
    const running = [...this.#calls].filter((other) => other !== call).map(({ saved }) => saved);
    const all = (): JournalRecord[] => this.journal?.after(since) ?? this.#turn!.records.slice(since);
    // What scans have found beside a job is not recorded again for the paths that it named.
    const records = (): JournalRecord[] =>
      call?.intention.background
        ? all().map((one) => ("background" in one ? { ...one, scanned: undefined } : one))
        : all();
    return othersSteps(this.journal, this.#turn!.id, running, records, call?.saved.time);
  }

  async #record(findings: Findings, more: Pick<Changed, "began" | "scanned">, by: Call | Suspect): Promise<void> {
    if (isEmpty(findings)) return;
    const [journal, turn] = [this.journal, this.#turn!];
    const call = typeof by === "object" ? by : undefined;
    const author = authorOf(turn.id, by === "background" || call?.intention.background);
    const body = { type: "changed", session: this.#session, ...author, ...more, ...findings } as const;
    turn.records.push((await journal?.exclusively(() => journal.append(body))) ?? { ...body, time: 0, root: "" });
    if (!author.background) this.onFindings(findings, call);
  }

  #mark(): void {
    const [marker, index] = [this.#marker, this.#suspect ? this.#mirror?.index : undefined];
    if (!marker) return;
    if (index && (index.worthSaving || this.#linked !== index.saved)) {
      index.keepAt(marker.indexFile, this.#store!.path(this.journal!.indexName));
      this.#linked = index.saved;
    }
    marker.write({
      ...headOf(this.place.root),
      session: this.#session,
      calls: [...this.#calls].map(({ saved, intention }) => ({ ...saved, background: intention.background })),
      baseline: index && { ...this.#baseline!, overlay: index.overlay, background: this.#suspect === "background" },
    });
  }

  /** What differs from the last scan is the agent's only if one of its commands has been running since. */
  async #scan(suspect: Suspect, signal?: AbortSignal): Promise<void> {
    const [store, before, since, running] = [this.#store, this.#baseline, this.#lastTime, !!suspect];
    const load = (): TreeIndex | undefined => store && TreeIndex.load(store.path(this.journal!.indexName));
    const mirror = (this.#mirror ??= new Mirror(this.place, load() ?? new TreeIndex(), this.#watchFrom));
    if (store && suspect !== "turn") mirror.check(store);
    let differences = await mirror.refresh(running, signal);
    if (store) {
      this.#held.rescue(differences, store.keep);
      if (running) differences = differences.concat(await this.#lostFromGit());
      if (this.#suspect || !running) this.#held.hold(mirror.index);
      else this.#held.release();
    }
    this.#baseline = { time: mirror.time, until: Date.now(), since };
    if (before && differences.length > 0) {
      const findings = noFindings();
      blame(differences, this.#known(before.since), before.until, () => "inferred", findings);
      await this.#record(findings, { began: before.time, scanned: true }, suspect);
    }
    if (store && (this.#suspect || !running)) await this.#copyGit(running);
  }

  #lostFromGit(): Promise<Difference[]> {
    return this.journal!.exclusively(() => new GitCopy(this.journal!, this.place.settings).losses());
  }

  #copyGit(recorded: boolean): Promise<void> {
    const journal = this.journal!;
    return journal.exclusively(() => {
      const copy = new GitCopy(journal, this.place.settings, this.#mirror!.index.coverage.repositories);
      const othersRun = (): boolean =>
        Marker.all(journal).some((one) => one.turn !== this.#turn!.id && one.read()?.baseline);
      // What another session's command has just destroyed is for that session to record.
      if (recorded || copy.lost.length === 0 || !othersRun()) copy.update();
    });
  }

  /** With `goesOn`, the call starts again from what its targets hold now. */
  async #recordTargets(call: Call, goesOn: boolean, late = false): Promise<void> {
    const [{ saved }, findings] = [call, noFindings()];
    const differences = compareTargets(this.place, saved);
    const known = differences.length > 0 ? this.#known(saved.since, call) : [];
    blame(differences, known, saved.until, ({ named }) => (named && !late ? "certain" : "inferred"), findings);
    await this.#record(findings, { began: saved.time }, call);
    if (!goesOn) return void this.#calls.delete(call);
    const { exact, command } = saved;
    call.saved = {
      ...saveTargets(this.place, call.intention.targets, { exact, command, since: this.#lastTime }, this.#copies),
      exact,
    };
  }

  async #guarded<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Saves what a call may change, or throws. */
  begin(intention: Intention, signal?: AbortSignal): Promise<Call> {
    return this.#guarded(async () => {
      const [journal, { command, exact }] = [this.journal, intention];
      const turn = (this.#turn ??= newTurn());
      if (journal && (!this.#marker || Marker.all(journal).length > 1)) {
        await journal.exclusively(async () => {
          await recover(journal, this.place.settings);
          if (!this.#marker) (this.#marker = new Marker(journal, turn.id)).claim();
        });
      }
      // So that each file's steps are recorded in the order in which they were made.
      for (const call of this.#calls) if (overlap(call.intention, intention)) await this.#recordTargets(call, true);
      const suspect = this.#suspect;
      if (suspect === "turn") await this.#scan(suspect);
      const saved = saveTargets(this.place, intention.targets, { command, exact, since: this.#lastTime }, this.#copies);
      if (!saved.exact && !this.#inHome && suspect !== "turn") await this.#scan(suspect, signal);
      const call = { saved, intention };
      this.#calls.add(call);
      this.#mark();
      return call;
    });
  }

  /** Records what a call has changed. With `goesOn`, it has left a job running, and is to be ended again later. */
  end(call: Call, goesOn = false): Promise<void> {
    return this.#guarded(async () => {
      if (!this.#calls.has(call)) return;
      const suspect = this.#suspect;
      await this.#recordTargets(call, goesOn, this.#left.delete(call));
      if (suspect === "turn" || (suspect && !call.saved.exact)) await this.#scan(suspect);
      this.#mark();
    });
  }

  /** Ends a call that may have outlived its turn. All that it changed is then inferred, as the user was at work. */
  endLate(call: Call): Promise<void> {
    if (!this.#left.has(call)) return this.end(call);
    this.#calls.add(call);
    return this.#inAnyTurn(() => this.end(call));
  }

  async #inAnyTurn(work: () => Promise<void>): Promise<void> {
    const between = !this.#turn;
    this.#turn ??= newTurn();
    await work().finally(() => between && this.finish());
  }

  /** Records what has changed beside the calls that have outlived their turn. Returns how many bytes that copied. */
  async lookAround(): Promise<number> {
    const before = this.#mirror?.copiedBytes ?? 0;
    if (!this.following || this.#suspect === "turn") return 0;
    const look = async (): Promise<void> => {
      for (const call of this.#left) if (call.saved.exact) await this.#recordTargets(call, true, true);
      if (this.#suspect) await this.#scan("background");
      this.#mark();
    };
    await this.#inAnyTurn(() => this.#guarded(look));
    return (this.#mirror?.copiedBytes ?? 0) - before;
  }

  /** Ends all the calls that have outlived their turn. */
  async endLeft(): Promise<void> {
    for (const call of Array.from(this.#left)) await this.endLate(call);
  }

  /** Ends the turn, once all its calls have ended or left jobs running. */
  async finish(): Promise<void> {
    for (const call of this.journal ? this.#calls : []) {
      call.intention = { ...call.intention, background: true };
      this.#left.add(call);
    }
    this.#calls.clear();
    const [turn, journal, store] = [this.#turn, this.journal, this.#store];
    this.#marker?.remove();
    this.#copies.clear();
    this.#turn = this.#marker = this.#linked = undefined;
    if (!turn || !journal || !store) return;
    const steps = turn.records.flatMap((record) => record.steps);
    store.touch([journal.indexName, ...filesOf(steps.flatMap(({ before, after }) => [before?.at, after?.at]))]);
    if (this.#mirror?.index.worthSaving) this.#mirror.index.save(store.path(journal.indexName));
    store.prune(turn.began - 1000);
    await forgetExpired(journal, this.place.settings);
  }

  /** Lets go of the tree. Calls that have not ended are left for whoever next uses the journal. */
  close(): void {
    this.#marker?.release();
    this.#mirror?.close();
    this.#held.release();
    this.#calls.clear();
    this.#left.clear();
    this.#copies.clear();
    this.#marker = this.#mirror = this.#baseline = this.#linked = undefined;
  }
}
