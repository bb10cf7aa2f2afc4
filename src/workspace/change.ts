/** What `edit` and `write` share: load a file that the model knows, work out its new bytes, and put them in place. */
import { accessSync, closeSync, constants, openSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { firstMask } from "../policy/redact.ts";
import { messageOf } from "../protocol/failure.ts";
import type { ToolResult } from "../protocol/messages.ts";
import type { FileDiff } from "../protocol/workspace.ts";
import { tryLock } from "../system/lock.ts";
import { diffOf } from "./diff.ts";
import { learnKeys } from "./private-keys.ts";
import { LARGEST_EDITABLE, sizeText } from "./read-file.ts";
import { replaceFile } from "./replace-file.ts";
import { realTarget } from "./resolve.ts";
import { isBinary, TextFile } from "./text-file.ts";
import type { Workspace } from "./workspace.ts";

const LOCK_PATIENCE_MS = 500;

export interface Draft {
  file: TextFile;
  exists: boolean;
  /** The model's text, with any masks turned back into what they hide in this file. */
  unmask: (text: string) => string;
  /** A line of units for showing. It is redacted here, since it may be cut short afterwards. */
  quote: (line: string) => string;
}

/** Gives the new units, and anything that the model should know. It throws the reason if it cannot. */
export type Revise = (draft: Draft) => { units: string; remark?: string };

function load(workspace: Workspace, target: string, shown: string): Buffer | undefined {
  const stats = statSync(target, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile()) throw new Error(`${shown} is ${stats.isDirectory() ? "a directory" : "not a regular file"}.`);
  if (stats.size > LARGEST_EDITABLE) throw new Error(`${shown} is over ${sizeText(LARGEST_EDITABLE)}. Use a command.`);
  // Swapping a new file in would get round its being read-only.
  accessSync(target, constants.W_OK);
  const bytes = readFileSync(target);
  if (isBinary(bytes)) throw new Error(`${shown} is a binary file.`);
  learnKeys(workspace.redactor, bytes);
  if (bytes.length > 0) workspace.ledger.require(target, bytes, shown);
  return bytes;
}

/** Keeps our other processes out between the check and the write. The lock is on the directory, so it leaves no file. */
async function exclusively<Result>(directory: string, work: () => Result): Promise<Result> {
  let descriptor: number;
  try {
    descriptor = openSync(directory, "r");
  } catch {
    return work();
  }
  try {
    // Some file systems have no locks, so the wait has an end.
    for (const deadline = Date.now() + LOCK_PATIENCE_MS; !tryLock(descriptor) && Date.now() < deadline;) {
      await Bun.sleep(5);
    }
    return work();
  } finally {
    closeSync(descriptor);
  }
}

export class Change {
  readonly #workspace: Workspace;
  readonly #path: string;
  readonly #revise: Revise;

  constructor(workspace: Workspace, typed: string, revise: Revise) {
    if (typed.endsWith("/")) throw new Error("The path must name a file. Its directories are made as needed.");
    this.#workspace = workspace;
    this.#path = workspace.resolve(typed);
    this.#revise = revise;
  }

  #plan(target: string) {
    const shown = this.#workspace.show(this.#path);
    const before = load(this.#workspace, target, shown);
    const file = new TextFile(before ?? Buffer.alloc(0));
    const { redactor } = this.#workspace;
    const unmask = (text: string): string => (firstMask(text) ? redactor.unmask(text, file.decode(file.units)) : text);
    const quote = (line: string): string => redactor.text(file.decode(line));
    const { units, remark } = this.#revise({ file, exists: before !== undefined, unmask, quote });
    const diff = diffOf(shown, file.units, units, quote);
    return { created: !before, bytes: file.toBytes(units), diff, remark };
  }

  preview(): FileDiff {
    return this.#plan(realTarget(this.#path)).diff;
  }

  apply(): Promise<ToolResult> {
    const target = realTarget(this.#path);
    return exclusively(dirname(target), () => {
      const { created, bytes, diff, remark } = this.#plan(target);
      const changed = created || diff.patch !== "";
      try {
        if (changed) replaceFile(target, bytes);
      } catch (error) {
        throw new Error(`${diff.path} could not be written, and is as it was: ${messageOf(error)}`);
      }
      const done = `${created ? "Created" : "Changed"} ${diff.path} (+${diff.added} -${diff.removed}).`;
      const output = [changed ? done : `${diff.path} already has this content.`, remark].filter(Boolean).join(" ");
      return { ok: true, output, details: diff, seen: this.#workspace.ledger.record(target, bytes) };
    });
  }
}
