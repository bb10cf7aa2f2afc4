import { BYTES_PER_TOKEN, outputLimit } from "../../context/budget.ts";
import type { Todo } from "../../protocol/messages.ts";
import type { WorkspaceReplies } from "../../protocol/workspace.ts";
import { bash, runCommand } from "../../tools/bash.ts";
import { edit } from "../../tools/edit.ts";
import { glob } from "../../tools/glob.ts";
import { grep } from "../../tools/grep.ts";
import { read } from "../../tools/read.ts";
import { write } from "../../tools/write.ts";
import type { Job } from "../../workspace/jobs.ts";
import type { Feature } from "../feature.ts";
import type { FeatureMaker, Session } from "../session.ts";

/** Attached text may take this many times what one tool result does. */
const ATTACHMENT_SHARE = 3;
/** Of the window, for piped text. */
const PIPED_SHARE = 0.4;
/** Of the output of the user's own command: what the screen gets, and what the model does. */
const [SHOWN_TO_USER, TOLD_TO_MODEL] = [40_000, 6000];

function files(session: Session): Feature {
  const { workspace, strand } = session;
  return {
    tools: [read, write, edit],
    open: () => workspace.ledger.restore(strand.messages),
    async prepare({ signal }, command, message) {
      if (command.input) {
        const limit = Math.floor((await session.model()).info.window * BYTES_PER_TOKEN * PIPED_SHARE);
        const text = workspace.cap(session.redactor.text(command.input), limit);
        message.content.push({ type: "text", text: `<stdin>\n${text}\n</stdin>` });
      }
      if (!command.attach?.length && !command.media?.length) return;
      const { attachmentParts } = await import("../../workspace/attach.ts");
      const { info } = await session.model();
      const limit = outputLimit(info) * ATTACHMENT_SHARE;
      const reader = { workspace, signal, outputLimit: limit, modalities: info.modalities, readable: () => true };
      message.content.push(...(await attachmentParts(command, reader, (text) => session.notice(text))));
    },
  };
}

/** The user's own command needs no leave, and has the user's whole environment. */
async function runForUser(session: Session, command: string, signal: AbortSignal): Promise<WorkspaceReplies["shell"]> {
  const { workspace, redactor, settings } = session;
  const call = { id: `shell-${crypto.randomUUID().slice(0, 8)}`, name: "bash" };
  await session.emit({ type: "tool_start", ...call, arguments: redactor.json({ command }) });
  const { ok, output, details } = await runCommand(
    { command, timeout: Infinity },
    {
      workspace,
      signal,
      outputLimit: SHOWN_TO_USER,
      permit: { launch: (argv) => ({ argv, env: settings.env }) },
      progress: (delta) => void session.emit({ type: "tool_progress", id: call.id, delta }),
    },
  ).catch((error: unknown) => ({ ok: false, output: String(error), details: undefined }));
  await session.emit({ type: "tool_end", ...call, ok, output, details });
  session.note(`The user ran this command:\n$ ${command}\n${workspace.cap(output, TOLD_TO_MODEL) || "(no output)"}`);
  const { exitCode = null, job } = details?.kind === "command" ? details : {};
  return { exitCode, output, job };
}

function shell(session: Session): Feature {
  const { jobs } = session.workspace;
  const ended: Job[] = [];
  jobs.onExit = (job) => void ended.push(job);
  let userCommands: AbortController | undefined;
  const detach = (from: Session): number =>
    [...from.children].reduce((sum, child) => sum + detach(child), from.workspace.jobs.detach());
  return {
    tools: [bash],
    toolGroups: () => [
      {
        names: ["job_list", "job_output", "job_kill"],
        load: async () => (await import("../../tools/jobs.ts")).jobTools,
      },
    ],
    afterTool(_turn, _call, result) {
      for (const job of ended.splice(0)) if (!job.reported) result.output += `\n[${job.title}: ${job.state}]`;
    },
    handlers: {
      shell: ({ command }) => runForUser(session, command, (userCommands ??= new AbortController()).signal),
      stop_shell() {
        userCommands?.abort();
        userCommands = undefined;
        return null;
      },
      background: () => ({ moved: detach(session) }),
    },
  };
}

function search({ workspace }: Session): Feature {
  return {
    tools: [grep, glob],
    handlers: {
      async complete_path({ query, limit }) {
        const { completePath } = await import("../../workspace/complete.ts");
        return { paths: await completePath(workspace, query, limit) };
      },
    },
  };
}

function todos({ strand, redactor }: Session): Feature {
  const list = {
    get: () => (strand.state.todos ?? []) as unknown as Todo[],
    set: (items: Todo[]) => strand.setState("todos", redactor.json(items.map((item) => ({ ...item })))),
  };
  return {
    toolGroups: () => [{ names: ["todo"], load: async () => [(await import("../../tools/todo.ts")).todoTool(list)] }],
  };
}

export const workspaceFeatures: FeatureMaker[] = [files, shell, search, todos];
