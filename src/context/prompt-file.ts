/** Reading a file whose text goes to the model without a tool call, and so without the gate. */
import { readFileSync, realpathSync, statSync } from "node:fs";
import { relative } from "node:path";
import type { Settings } from "../config/settings.ts";
import { AgentError } from "../protocol/failure.ts";
import { isInside } from "../system/paths.ts";
import { decodeText } from "../workspace/text-file.ts";

const MOST_BYTES = 4_000_000;
const PRIVATE_PART = /(?:^|\/)\.(?:git\/|env)/;

/** A project is somebody else's work until shown otherwise; the user's own files may lead anywhere. */
export type Scope = "project" | "user";

/** Throws the reason if the file may not be used. */
export function readPromptBytes(settings: Settings, path: string, scope: Scope): Uint8Array {
  const refusal = (reason: string): AgentError => new AgentError("config", reason);
  if (scope === "project") {
    const [root, real] = [realpathSync(settings.root), realpathSync(path)];
    if (!isInside(root, real)) throw refusal("it leads outside the project");
    if (PRIVATE_PART.test(relative(root, real))) throw refusal("it leads to a private file");
  }
  const stats = statSync(path);
  if (!stats.isFile()) throw refusal("it is not a regular file");
  if (stats.size > MOST_BYTES) throw refusal(`it is larger than ${MOST_BYTES / 1e6} MB`);
  return readFileSync(path);
}

export function readPromptFile(settings: Settings, path: string, scope: Scope): string {
  const text = decodeText(readPromptBytes(settings, path, scope));
  if (text.includes("\0")) throw new AgentError("config", "it is not text");
  return text.replace(/\r\n?/g, "\n");
}
