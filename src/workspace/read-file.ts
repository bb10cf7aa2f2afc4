/** Any path as something that a model can take: numbered lines, a listing, media, or a note. */
import { closeSync, openSync, readdirSync, readFileSync, readSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Modality } from "../models/model.ts";
import type { ToolResult } from "../protocol/messages.ts";
import { namesIn } from "../system/files.ts";
import { editDistance, nearest } from "../system/text.ts";
import { LARGEST_MEDIA, mediaFlaw, mediaKind, type MediaKind } from "./media.ts";
import { numberedLines, type Page } from "./page.ts";
import { learnKeys } from "./private-keys.ts";
import { realTarget } from "./resolve.ts";
import { encodingOf, isBinary } from "./text-file.ts";
import type { Workspace } from "./workspace.ts";

/** A larger file is never in memory whole. */
export const LARGEST_EDITABLE = 32_000_000;
const START_BYTES = 8192;

export interface Reader {
  workspace: Workspace;
  outputLimit: number;
  modalities: readonly Modality[];
  signal: AbortSignal;
  readable(path: string): boolean;
}

export function sizeText(bytes: number): string {
  if (bytes < 10_000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${Number((bytes / 1e6).toFixed(2))} MB`;
}

export function missing(workspace: Workspace, path: string): Error {
  const name = basename(path);
  const guess = nearest(name, namesIn(dirname(path)).slice(0, 500));
  const close = guess && guess !== name && editDistance(guess.toLowerCase(), name.toLowerCase()) <= name.length / 3;
  const hint = close ? ` Did you mean ${workspace.show(join(dirname(path), guess))}?` : "";
  return new Error(`${workspace.show(path)} does not exist.${hint}`);
}

/** Content as a media part, or a failed result that says why the model cannot have it. */
export function asMedia(
  source: { name: string; size: number; kind: MediaKind; load(): Buffer },
  modalities: readonly Modality[],
): ToolResult {
  const { name, size, kind } = source;
  const label = `${name} (${kind.mediaType}, ${sizeText(size)})`;
  const refuse = (reason: string): ToolResult => ({ ok: false, output: `${label} cannot be shown: ${reason}.` });
  if (!modalities.includes(kind.modality)) return refuse(`this model takes no ${kind.modality} input`);
  if (size > LARGEST_MEDIA[kind.modality]) return refuse(`the limit is ${sizeText(LARGEST_MEDIA[kind.modality])}`);
  const bytes = source.load();
  const flaw = mediaFlaw(bytes, kind);
  if (flaw) return refuse(flaw);
  const data = bytes.toString("base64");
  return { ok: true, output: label, media: [{ type: "media", mediaType: kind.mediaType, data, name }] };
}

function listing(path: string, reader: Reader): string {
  const entries = readdirSync(path, { withFileTypes: true }).filter(({ name }) => reader.readable(join(path, name)));
  const names = entries.map((entry) => entry.name + (entry.isDirectory() ? "/" : "")).sort();
  return `${reader.workspace.show(path)} is a directory${names.length > 0 ? `:\n${names.join("\n")}` : ", and empty."}`;
}

function takeIn({ ledger, redactor }: Workspace, path: string, bytes: Buffer): ToolResult["seen"] {
  learnKeys(redactor, bytes);
  return ledger.record(realTarget(path), bytes);
}

export async function readPath(path: string, page: Page, reader: Reader): Promise<ToolResult> {
  const { workspace } = reader;
  const name = workspace.show(path);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw missing(workspace, path);
  if (stats.isDirectory()) return { ok: true, output: listing(path, reader) };
  if (!stats.isFile()) throw new Error(`${name} is not a regular file.`);
  const { size } = stats;
  const load = (): Buffer => readFileSync(path);
  const descriptor = openSync(path, "r");
  try {
    const buffer = Buffer.allocUnsafe(START_BYTES);
    const start = buffer.subarray(0, readSync(descriptor, buffer, 0, START_BYTES, 0));
    const kind = mediaKind(start);
    if (kind) return asMedia({ name, size, kind, load }, reader.modalities);
    if (isBinary(start)) return { ok: true, output: `${name} is a binary file of ${sizeText(size)}.` };
    // Hashed first: if the file changes while it is paged, it counts as changed.
    const seen = size <= LARGEST_EDITABLE ? takeIn(workspace, path, load()) : undefined;
    const output = await numberedLines({ descriptor, size, encoding: encodingOf(start) }, page, reader);
    return { ok: true, output, seen };
  } finally {
    closeSync(descriptor);
  }
}
