import { converse } from "../engine/machine.ts";
import type { Turn } from "../engine/turn.ts";
import type { AgentSpec } from "../protocol/agents.ts";
import type { TurnResult } from "../protocol/events.ts";
import { AgentError } from "../protocol/failure.ts";
import type { UserMessage } from "../protocol/messages.ts";
import { plural } from "../system/text.ts";
import type { Extras, Host, Member } from "./member.ts";
import { Slots } from "./slots.ts";

/** For a child that is opened again in the middle of its work. */
export const CARRY_ON = "You were cut off. Check what is done already, and carry on with your task.";

/** One turn of a child agent. */
export interface Job {
  spec: AgentSpec;
  /** Asked for once the child's strand is open and stored. */
  input(child: Member): UserMessage | Promise<UserMessage>;
  /** Does the work in place of the turn machine. This is how an agent in another program takes part. */
  drive?: (child: Member, turn: Turn, input: UserMessage) => Promise<void>;
  /** The id of the strand to carry on with. */
  resume?: string;
  /** Where in that strand. It is not the end if the parent was rewound, or if a fork of the parent has been there. */
  tip?: number;
  extras?: Extras;
  /** Stops it, as the end of the parent's turn does. */
  signal?: AbortSignal;
  /** Its work may be thrown away, so its denials are not the parent's. */
  tentative?: boolean;
}

/** Plan mode alone would let through what the user's rules allow. */
const readOnly: Extras = () => ({
  beforeTool(_turn, _call, permit) {
    if (!permit.readOnly) throw new AgentError("usage", "Refused: this agent only reads.");
  },
});

function depthOf(member: Member): number {
  return member.parent ? depthOf(member.parent) + 1 : 0;
}

/** Runs all the children of one root, within the root's limits. None outlives the turn that started it. */
export class Crew {
  readonly root: Member;
  readonly host: Host;
  readonly #slots: Slots;
  readonly #counts = new Map<string, number>();
  readonly #working = new Map<Promise<TurnResult>, { turn: Turn; stop: AbortController }>();

  constructor(root: Member, host: Host) {
    this.root = root;
    this.host = host;
    this.#slots = new Slots(root.settings.config.team.concurrency);
  }

  /** `explorer-1`, then `explorer-2`. */
  numbered(name: string): string {
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    return `${name}-${count}`;
  }

  /** Throws the limit that forbids `parent` another child. */
  checkRoom(parent: Member): void {
    const { depth, concurrency } = this.root.settings.config.team;
    const refusal = (reason: string): AgentError => new AgentError("busy", `${reason} Do the work yourself.`);
    if (depthOf(parent) >= depth) throw refusal(`Agents nest at most ${depth} deep (team.depth).`);
    // Only the root may queue for a slot: a child that did would hold its own while it waits.
    if (parent.parent && this.#slots.full) {
      throw refusal(`The limit of ${plural(concurrency, "agent")} at once is reached (team.concurrency).`);
    }
  }

  /** Rejects only if the child could not be started. */
  async run(parent: Member, turn: Turn, job: Job): Promise<TurnResult> {
    this.checkRoom(parent);
    const stop = new AbortController();
    const signal = AbortSignal.any([turn.signal, stop.signal, ...(job.signal ? [job.signal] : [])]);
    const work = this.#slots.hold(signal, () => this.#see(parent, turn, job, signal));
    this.#working.set(work, { turn, stop });
    return work.finally(() => this.#working.delete(work));
  }

  async #see(parent: Member, parentTurn: Turn, job: Job, signal: AbortSignal): Promise<TurnResult> {
    const extras = [job.extras ?? [], job.spec.mode === "plan" ? readOnly : []].flat();
    const child = await this.host.openChild(parent, job.spec, { resume: job.resume, extras });
    let files: ReadonlySet<string> = new Set();
    try {
      if (job.tip !== undefined && job.tip !== child.strand.tip) await child.strand.rewind(job.tip);
      const result = await child.turns.run(async (turn) => {
        files = turn.files;
        await child.turns.ready(turn, job.spec.name);
        await this.#checkPriced(child);
        await (job.drive ?? converse)(child, turn, await job.input(child));
      }, signal);
      if (child.settings.cwd === parent.settings.cwd) for (const path of files) parentTurn.files.add(path);
      if (!job.tentative) parentTurn.denied.push(...result.denied);
      return result;
    } finally {
      await child.close();
    }
  }

  async #checkPriced(child: Member): Promise<void> {
    const { info } = await child.model();
    if (this.root.settings.config.limits.cost === undefined || info.priced) return;
    throw new AgentError("usage", `A cost limit cannot be kept, because the price of ${info.id} is unknown.`);
  }

  /** Stops what a turn has left running, and waits for it. */
  async dismiss(turn: Turn): Promise<void> {
    const left = [...this.#working].filter(([, job]) => job.turn === turn);
    for (const [, { stop }] of left) stop.abort(new AgentError("interrupted", "Its parent's turn ended."));
    await Promise.allSettled(left.map(([work]) => work));
  }
}

/** A child's turn, as its parent's model reads it. */
export function describeResult({ status, text, error, files }: TurnResult): string {
  const ending = error ? `[Ended as ${status}: ${error.message}]` : "";
  const changed = files.length > 0 ? `[Changed: ${files.join(", ")}]` : "";
  return [ending, text, changed].filter(Boolean).join("\n");
}
