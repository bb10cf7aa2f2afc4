/** What this folder needs of the runtime, which lies above it. */
import type { Settings } from "../config/settings.ts";
import type { Agent, Stage } from "../engine/agent.ts";
import { converse, objection } from "../engine/machine.ts";
import type { Turn } from "../engine/turn.ts";
import type { Permit } from "../policy/permit.ts";
import type { AgentSpec } from "../protocol/agents.ts";
import type { Listener } from "../protocol/commands.ts";
import type { TurnResult } from "../protocol/events.ts";
import { userMessage } from "../protocol/messages.ts";
import type { ToolGroup } from "../tools/tool.ts";

/** An agent in a tree of agents. */
export interface Member extends Agent {
  readonly settings: Settings;
  readonly parent: Member | undefined;
  readonly parts: { readonly spec: AgentSpec; readonly save: boolean };
  /** `vendor/model@effort`, once a model is chosen. */
  readonly selector: string | undefined;
  readonly turns: {
    readonly current: Turn | undefined;
    run(work: (turn: Turn) => Promise<void>, signal?: AbortSignal): Promise<TurnResult>;
    ready(turn: Turn, title: string): Promise<void>;
  };
  notice(message: string, level?: "info" | "warning"): void;
  subscribe(listener: Listener): () => void;
  close(): Promise<void>;
}

/** What one child has beside the features of every session. */
export type Extras = (child: Member) => Stage & { toolGroups?(): ToolGroup[]; afterTurn?(): Promise<void> };

export interface Host {
  openChild(parent: Member, spec: AgentSpec, options: { resume?: string; extras: Extras[] }): Promise<Member>;
  /** Whether the gate lets it read a file. */
  readable(member: Member, path: string): boolean;
  /** How to start a command that the user gave: it needs no approval, but is confined like any other. */
  launch(member: Member, argv: string[]): ReturnType<Permit["launch"]>;
}

export const nameOf = (member: Member): string => member.parts.spec.name;

export function isSteered({ inbox }: Member): boolean {
  return inbox.some((message) => message.source === "steer");
}

/** Records an answer that did not come from the agent's own model. */
export async function recordAnswer(member: Member, turn: Turn, answer: string): Promise<void> {
  const text = (turn.text = member.redactor.text(answer));
  await member.strand.addMessage({ role: "assistant", content: [{ type: "text", text }], model: "", stop: "end" });
}

/** Work that others did still has to get past all that ends a turn, such as the check. The agent mends what does not. */
export async function conclude(member: Member, turn: Turn): Promise<void> {
  const complaint = await objection(member, turn);
  if (complaint !== undefined) await converse(member, turn, userMessage(complaint, "system"));
}

export function secondsSince(start: number): number {
  return Math.round(performance.now() - start) / 1000;
}
