import { BYTES_PER_TOKEN, outputLimit } from "../../context/budget.ts";
import { edit } from "../../tools/edit.ts";
import { read } from "../../tools/read.ts";
import { write } from "../../tools/write.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

/** Attached text may take this many times what one tool result does. */
const ATTACHMENT_SHARE = 3;
/** Of the window, for piped text. */
const PIPED_SHARE = 0.4;

export function files(session: Session): Feature {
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
