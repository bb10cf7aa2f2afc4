import { lstatSync } from "node:fs";
import type { Settings } from "../../config/settings.ts";
import { AgentError } from "../../protocol/failure.ts";
import { projectKey } from "../../system/paths.ts";
import { Pacer } from "../pacer.ts";
import { walk } from "../walk.ts";
import { languageOf } from "./languages.ts";
import { Source } from "./source.ts";
import { loadIndex, saveIndex, type IndexedFile } from "./stored.ts";
import { ROLE, termOf, Terms } from "./terms.ts";

const MOST_FILES = 500_000;
const LARGEST_SOURCE = 8_000_000;
/** Left out even where nothing ignores them. */
const INSTALLED = /^(?:node_modules|site-packages|__pycache__)$/;

/** The project at one moment. */
export interface Snapshot {
  root: string;
  /** Every file, relative to the root. */
  paths: readonly string[];
  sources: readonly IndexedFile[];
  byPath: ReadonlyMap<string, IndexedFile>;
}

function stampOf(file: string): number | undefined {
  try {
    const stats = lstatSync(file);
    return stats.size > LARGEST_SOURCE ? undefined : stats.ctimeMs + stats.mtimeMs + stats.size;
  } catch {
    return undefined;
  }
}

function indexFile(source: Source, stamp: number): IndexedFile {
  const terms = new Terms();
  const { definitions } = source.outline;
  terms.addText(ROLE.mentions, source.text, true);
  for (const { name, kind } of definitions) {
    terms.add(termOf(ROLE.defines, name));
    if (kind !== "declaration") terms.addText(ROLE.names, name, false);
  }
  for (const imported of source.imports) {
    for (const part of imported.split(/[/.]/)) terms.add(termOf(ROLE.imports, part.replaceAll("-", "")));
  }
  const { path, lineCount: lines } = source;
  return { path, stamp, lines, definitions: definitions.length, filter: terms.toFilter() };
}

/** One project's index. Before each answer it looks at every file's times, and reads those that changed. */
export class RepoIndex {
  readonly #settings: Settings;
  readonly #file: string;
  #known: Map<string, IndexedFile> | undefined;
  #unsaved = false;
  #refreshing: Promise<Snapshot> | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#file = `${settings.dirs.data}/index/${projectKey(settings.cwd)}`;
  }

  /** Calls that run beside each other share one. */
  refresh(signal: AbortSignal): Promise<Snapshot> {
    return (this.#refreshing ??= this.#refresh(signal).finally(() => (this.#refreshing = undefined)));
  }

  async #refresh(signal: AbortSignal): Promise<Snapshot> {
    const { cwd } = this.#settings;
    const known = (this.#known ??= new Map(loadIndex(this.#file).map((file) => [file.path, file])));
    const pacer = new Pacer(signal);
    const paths = await projectFiles(this.#settings, pacer);
    const sources: IndexedFile[] = [];
    for (const path of paths) {
      const stamp = languageOf(path) && stampOf(`${cwd}/${path}`);
      if (stamp === undefined) continue;
      let file = known.get(path);
      if (file?.stamp !== stamp) {
        const source = Source.read(cwd, path);
        if (!source) continue;
        known.set(path, (file = indexFile(source, stamp)));
        this.#unsaved = true;
        if (pacer.due) await pacer.rest();
      }
      sources.push(file);
    }
    if (known.size > sources.length) {
      this.#known = new Map(sources.map((file) => [file.path, file]));
      this.#unsaved = true;
    }
    return { root: cwd, paths, sources, byPath: this.#known };
  }

  /** If it cannot be saved, it is built again next time. */
  save(): void {
    try {
      if (this.#unsaved) saveIndex(this.#file, [...this.#known!.values()]);
    } catch {}
    this.#unsaved = false;
  }
}

export async function projectFiles(settings: Settings, pacer = new Pacer()): Promise<string[]> {
  const paths: string[] = [];
  for (const listing of walk(settings.cwd, settings)) {
    listing.directories = listing.directories.filter((name) => !INSTALLED.test(name));
    for (const name of listing.files) paths.push(listing.prefix + name);
    if (paths.length > MOST_FILES) {
      throw new AgentError("usage", `There are over ${MOST_FILES} files here. Start in a part of the repository.`);
    }
    if (pacer.due) await pacer.rest();
  }
  return paths;
}
