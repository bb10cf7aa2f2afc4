/** Hooks that were written for Claude Code: its events, its input, and its way to answer. */
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ClaudeHook } from "../../config/others/claude-hooks.ts";
import { tableOf, textsOf } from "../../config/others/source.ts";
import type { CheckedCall } from "../../engine/agent.ts";
import { matchesAction } from "../../policy/limits.ts";
import type { Mode } from "../../protocol/agents.ts";
import { AgentError } from "../../protocol/failure.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { GATE } from "../../session/authorize.ts";
import type { Feature, FeatureContext, Service } from "../../session/feature.ts";
import type { Turn } from "../../strand/turn.ts";
import { parseJson } from "../../system/conform.ts";
import { statsOf } from "../../system/status.ts";
import { clip, oneLine } from "../../system/text.ts";
import { claudeCalls, claudeResponse } from "./claude-calls.ts";
import { transcriptAt } from "./claude-transcript.ts";
import { fromClaude, runHook, untrustedScript } from "./run.ts";
import { undoable } from "./undoable.ts";

const MAX_OBJECTIONS = 8;
const MAX_CONTEXT_LENGTH = 10_000;
const ENV_ADVICE = 'Set variables with "env" in the settings, or with shell.profile.';
const MODES: Record<Mode, string> = {
  plan: "plan",
  guarded: "default",
  "accept-edits": "acceptEdits",
  auto: "auto",
  free: "bypassPermissions",
};

/** Ends the hooks that nothing waits for. */
const BACKGROUND: Service<AbortController> = {
  scope: "root",
  open: () => new AbortController(),
  close: (all) => all.abort(),
};

/** A private folder for the files that hooks are pointed to. */
const FOLDER: Service<string> = {
  scope: "root",
  open: ({ settings }) => mkdtempSync(join(settings.env.TMPDIR || tmpdir(), "agent-hooks-")),
  close: (path) => rmSync(path, { recursive: true, force: true }),
};

const TRANSCRIPT: Service<() => string> = {
  scope: "session",
  open: (owner) => transcriptAt(join(owner.service(FOLDER), `${owner.strand.id}.jsonl`), owner),
};

interface Occasion {
  event: ClaudeHook["event"];
  fields: JsonObject;
  /** What a matcher is tried on. Without it, matchers are ignored. */
  names?: readonly string[];
  turn?: Turn;
  call?: CheckedCall;
}

/** What the hooks of one occasion said. The lists hold their reasons. */
interface Answers {
  blocks: string[];
  asks: string[];
  allows?: true;
  /** Other arguments that they want the call to have. */
  inputs: JsonObject[];
}

export function claudeHooksFeature(session: FeatureContext): Feature {
  const { root, strand } = session;
  const { settings } = root;
  const hooks = settings.others.claudeHooks.filter(({ trusted }) => trusted);
  const objections = new WeakMap<Turn, number>();
  const consulted = new WeakMap<CheckedCall, ReturnType<typeof preToolUse>>();
  let summary = strand.state.digest?.summary;
  let started = false;

  async function applies(
    { event, matcher, condition }: ClaudeHook,
    { names, call, ...occasion }: Occasion,
  ): Promise<boolean> {
    if (event !== occasion.event || (matcher && names && !names.some((name) => matcher.test(name)))) return false;
    if (!condition || !call) return !condition;
    const gate = session.service(GATE);
    const { actions } = await gate.judge({ ...call, tool: call.tool.name }, session.mode);
    const judged = { tool: call.tool.name, command: call.effects.command, actions };
    const rule = { ...condition, source: "imported" } as const;
    return actions.some((action) => action.kind === "opaque" || matchesAction(rule, judged, action, gate.places));
  }

  function heed(stdout: string, { event }: Occasion, answers: Answers): void {
    const said = stdout.trimStart().startsWith("{") ? parseJson(stdout) : undefined;
    const { systemMessage, hookSpecificOutput, decision } = tableOf(said);
    const { additionalContext, permissionDecision, permissionDecisionReason, updatedInput } =
      tableOf(hookSpecificOutput);
    const plain = said === undefined && (event === "SessionStart" || event === "UserPromptSubmit");
    const context = (plain ? stdout : textsOf(additionalContext).join("\n")).trim();
    if (context) session.note(`A ${event} hook says: ${clip(context, MAX_CONTEXT_LENGTH)}`);
    for (const message of textsOf(systemMessage)) session.notice(oneLine(message, 1000), "info");
    if (permissionDecision === "ask" || permissionDecision === "defer")
      answers.asks.push(textsOf(permissionDecisionReason).join(" "));
    if (permissionDecision === "allow" || decision === "approve") answers.allows = true;
    if (updatedInput) answers.inputs.push(tableOf(updatedInput));
  }

  async function run(hook: ClaudeHook, input: JsonObject, occasion: Occasion, answers: Answers): Promise<void> {
    const { event, turn } = occasion;
    const launch = fromClaude(settings, hook, session.settings.cwd);
    const variables = event === "SessionStart" && join(session.service(FOLDER), `${crypto.randomUUID()}.sh`);
    if (variables) launch.env = { ...launch.env, CLAUDE_ENV_FILE: variables };
    const data = hook.env?.CLAUDE_PLUGIN_DATA;
    if (data) mkdirSync(data, { recursive: true });
    if (hook.background) {
      const { signal } = session.service(BACKGROUND);
      // It counts as started once the files are saved.
      return new Promise((started) => {
        const detach = () => (started(), runHook(settings, launch, input, signal));
        undoable(session, occasion, { command: hook.command, detached: true }, detach).catch(() => started());
      });
    }
    const outcome = await runHook(settings, launch, input, turn?.signal);
    if (variables && statsOf(variables)?.size)
      session.warnOnce(
        `Not loaded: what the hook "${oneLine(hook.command, 80)}" wrote to CLAUDE_ENV_FILE. ${ENV_ADVICE}`,
      );
    if (outcome.kind === "passed") return heed(outcome.stdout, occasion, answers);
    const guards = event === "PreToolUse" || event === "UserPromptSubmit";
    if (outcome.kind === "blocked") {
      if (outcome.halts) turn?.abort(new AgentError("hook", `A hook stopped the turn: ${outcome.reason}`));
      return void answers.blocks.push(outcome.reason);
    }
    session.warnOnce(outcome.reason);
    // At home a hook that fails stops nothing. One that we refuse to start must not be a way around it.
    if (guards && untrustedScript(settings, launch)) answers.blocks.push(outcome.reason);
  }

  /** The hooks run together, and the same command only once. */
  async function fire(occasion: Occasion): Promise<Answers> {
    const chosen = new Map<string, ClaudeHook>();
    for (const hook of hooks)
      if (await applies(hook, occasion)) chosen.set(hook.command + hook.env?.CLAUDE_PLUGIN_ROOT, hook);
    const answers: Answers = { blocks: [], asks: [], inputs: [] };
    if (chosen.size === 0) return answers;
    const input = session.redactor.json({
      session_id: root.strand.id,
      transcript_path: root.service(TRANSCRIPT)(),
      cwd: occasion.call?.effects.cwd ?? session.settings.cwd,
      permission_mode: MODES[session.mode],
      hook_event_name: occasion.event,
      ...(session !== root && { agent_id: strand.id, agent_type: agentType() }),
      ...(occasion.event === "SubagentStop" && { agent_transcript_path: session.service(TRANSCRIPT)() }),
      ...occasion.fields,
    });
    const all = [...chosen.values()];
    const command = all.flatMap((hook) => (hook.background ? [] : hook.command)).join("\n");
    const runAll = () => Promise.all(all.map((hook) => run(hook, input, occasion, answers)));
    await (command ? undoable(session, occasion, { command }, runAll) : runAll());
    return answers;
  }

  const agentType = (): string => session.spec.name.replace(/-\d+$/, "");
  const callsOf = (call: CheckedCall) => claudeCalls(call, (path) => session.workspace.locate(path));
  const blocked = (what: string, reasons: string[]): AgentError =>
    new AgentError("hook", `A hook blocked ${what}: ${session.redactor.text(reasons.join("\n"))}`);

  async function start(source: string, turn?: Turn): Promise<void> {
    const { blocks } = await fire({ event: "SessionStart", names: [source], fields: { source }, turn });
    for (const reason of blocks) session.notice(`A SessionStart hook failed: ${reason}`);
  }

  async function approve(turn: Turn, { id, tool, args }: CheckedCall, why: string[]): Promise<void> {
    const asked = { tool: tool.name, arguments: args, reason: `A hook asks. ${why.join(" ")}`.trim() };
    const answer = await session.ask({ type: "approval", call: id, ...asked, rules: [] }, turn.signal);
    if (answer && answer.decision !== "deny") return;
    if (!answer) turn.denied.push({ ...asked, flag: null });
    const who = answer ? `The user denied this call. ${answer.note ?? ""}` : "Denied: nobody is here to approve it.";
    throw new AgentError("approval_needed", `${who} ${asked.reason}`);
  }

  /** A call that stands for several of theirs is allowed only if each of those is. */
  async function preToolUse(turn: Turn, call: CheckedCall): Promise<{ allowed: boolean; asks: string[] }> {
    const all: Answers[] = [];
    for (const { names, input } of callsOf(call)) {
      const fields = { tool_name: names[0], tool_input: input, tool_use_id: call.id };
      const answers = await fire({ event: "PreToolUse", names, fields, turn, call });
      if (answers.blocks.length > 0) throw blocked("this call", answers.blocks);
      // The gate has judged the call as it is, so another must be made anew.
      const other = answers.inputs.find(
        (one) => !Bun.deepEquals({ ...input, ...one, description: "" }, { ...input, description: "" }),
      );
      if (other) throw blocked("this call", [`it wants it made with ${JSON.stringify(other)}`]);
      all.push(answers);
    }
    return { allowed: all.length > 0 && all.every(({ allows }) => allows), asks: all.flatMap(({ asks }) => asks) };
  }

  const consult = (turn: Turn, call: CheckedCall) => consulted.getOrInsertComputed(call, () => preToolUse(turn, call));

  return {
    async open() {
      started = session === root;
      if (started) await start(strand.saved ? "resume" : "startup");
    },

    async beforeStep(turn) {
      const before = summary;
      summary = strand.state.digest?.summary;
      if (started && summary !== before) await start("compact", turn);
    },

    async prepare(turn, { text }) {
      if (session !== root) return;
      const { blocks } = await fire({ event: "UserPromptSubmit", fields: { prompt: text }, turn });
      if (blocks.length > 0) throw blocked("the prompt", blocks);
    },

    // As at home, the user is not asked about a call that a hook refuses.
    async beforeApproval(turn, call) {
      const { allowed, asks } = await consult(turn, call);
      return allowed && asks.length === 0;
    },

    async beforeTool(turn, call) {
      const { asks } = await consult(turn, call);
      if (asks.length > 0) await approve(turn, call, asks);
    },

    async afterTool(turn, call, result) {
      for (const one of callsOf(call)) {
        const outcome = result.ok ? { tool_response: claudeResponse(one, result) } : { error: result.output };
        const fields = { tool_name: one.names[0], tool_input: one.input, tool_use_id: call.id, ...outcome };
        const { blocks } = await fire({
          event: result.ok ? "PostToolUse" : "PostToolUseFailure",
          names: one.names,
          fields,
          turn,
          call,
        });
        for (const reason of blocks) result.output += `\n\nThe call ran, but a hook objects: ${reason}`;
      }
    },

    async beforeStop(turn) {
      const before = objections.get(turn) ?? 0;
      const fields = { stop_hook_active: before > 0, last_assistant_message: turn.text };
      const occasion =
        session === root ? ({ event: "Stop" } as const) : ({ event: "SubagentStop", names: [agentType()] } as const);
      const reason = (await fire({ ...occasion, fields, turn })).blocks.join("\n");
      if (!reason) return undefined;
      if (before >= MAX_OBJECTIONS)
        throw new AgentError("hook", `A stop hook still objects after ${before} tries: ${reason}`);
      objections.set(turn, before + 1);
      return `A hook says that you are not done: ${reason}`;
    },

    async close() {
      if (started) await fire({ event: "SessionEnd", names: ["other"], fields: { reason: "other" } });
    },
  };
}
