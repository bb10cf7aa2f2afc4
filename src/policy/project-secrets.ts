/** The secrets in a project's credential files, so that they are masked whatever prints them. */
import { basename, join } from "node:path";
import { entriesIn, namesIn, readSmallText } from "../system/files.ts";
import { changedSince, eachStatus, isSameTime, statsOf } from "../system/status.ts";
import { isCredentialVariable, isPlainKey, mayHoldCredentials } from "./credentials.ts";
import { realPath } from "./places.ts";
import { isStock, looksRandom, scanSecrets } from "./secrets.ts";

const MAX_SEARCHED = 20_000;
/** Every text is searched for each. */
const MAX_VALUES = 500;
const MIN_LENGTH = 8;
const NOT_SEARCHED = [".git", "node_modules", "target", "vendor", ".venv", "venv", "__pycache__", ".next", ".cache"];
const ASSIGNMENT =
  /(?<![\w.-])([\w.-]{1,100})["']?[ \t]*(?:=|:(?=[ "]))[ \t]*(?:"((?:\\.|[^"\\]){0,8000})"|'([^']{0,8000})'|([^\s{[].*))/g;
/** Names of settings that may look like secrets, or be about one. */
const SETTING =
  /(?:^|_)(?:PUBLIC_\w+|UR[LI]|ENDPOINT|HOST|NAME|USER(?:NAME)?|ID|TYPE|MODEL?|REGION|BUCKET|VERSION|ALGORITHM|HASHER|HEADER|EXPIRY|EXPIRES_IN|LENGTH|ENABLED|FILE|PATH|DIR|SHA|COMMIT)$/i;
/** Another variable, a command, a path, a switch or a placeholder. */
const NOT_A_VALUE =
  /^(?:\$[({]|\$[A-Z_]+$|<.*>$|[.~]{0,2}\/[\w.-]+\/[\w./-]*$|(?:true|false|null|none|[x*.]+)$|your[_-]|change[_-]?me|placeholder)/i;

/** The secret parts of an address: its password, and what is random in its path or query. */
function inAddress(value: string): string[] {
  const [, password = "", rest = ""] = /^[\w+:.-]+:\/\/(?:[^:/@]*:(.*)@|[^/@]*@)?[^/?]*(.*)/s.exec(value) ?? [];
  const user = /:\/\/([^:/@]+)@/.exec(value)?.[1] ?? "";
  const decoded = new URLSearchParams(`p=${password.replace(/[+&]/g, encodeURIComponent)}`).get("p")!;
  return [password, decoded, ...[user, ...rest.split(/[/?&=;]/)].filter(looksRandom)];
}

export function secretsIn(name: string, content: string): string[] {
  // A byte-order mark goes, and the zeros of UTF-16 with it.
  const text = content.replace(/[\0\uFEFF\uFFFD]/g, "").replace(/\r\n?/g, "\n");
  const settings = [...text.matchAll(ASSIGNMENT)].map(([whole, key = "", double, single, bare = ""]) => {
    const value = double ?? single ?? bare.replace(/\s#.*/, "").trimEnd().replace(/,$/, "");
    return { key, value, line: whole.slice(0, whole.lastIndexOf(value) + value.length) };
  });
  const named = (key: string): boolean => isCredentialVariable(key) && !SETTING.test(key);
  const plain = new Set(settings.filter(({ key }) => !named(key)).map(({ value }) => value));
  const found = scanSecrets(text).map(({ start, end }) => text.slice(start, end));
  const inContext: string[] = [];
  for (const { key, value, line } of settings) {
    // A connection string has settings of its own.
    for (const [, inner, secret] of value.matchAll(/[;?&]([\w-]{1,40})=([^;&]+)/g))
      if (named(inner!)) found.push(secret!);
    if (!value || (NOT_A_VALUE.test(value) && !looksRandom(value))) continue;
    if (/^[\w+:.-]+:\/\//.test(value)) found.push(...inAddress(value));
    else if (named(key)) {
      // By itself, such a value would mask ordinary text.
      const common = value.length < MIN_LENGTH || isStock(value) || (plain.has(value) && !/\d/.test(value));
      if (!common) found.push(value, value.replace(/\\(["\\$])/g, "$1"));
      else if (!isStock(value) && /\D/.test(value)) inContext.push(line);
    } else if (!SETTING.test(key) && !isPlainKey(key) && !/tfstate/.test(name) && /^[^\s,]{10,}$/.test(value)) {
      const mixed = [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(value)) && !/@[\w-]+\.\w/.test(value);
      if (mixed || (looksRandom(value) && /^[\w+/=-]+$/.test(value) && /[a-z]/i.test(value))) found.push(value);
    }
  }
  if (/^\S+$/.test(text.trim()) && !/=[^=\s]|[:#]|^[A-Z_]+=/.test(text)) found.push(text.trim());
  if (/netrc|pgpass|git-credentials/.test(name))
    for (const [, word, field, url] of text.matchAll(/password\s+(\S+)|^(?:[^:\n]*:){4}(.+)|^(\w+:\/\/.*)/gm))
      found.push(...(url ? inAddress(url) : [(word ?? field)!.trim()]));
  return [...new Set([...found.filter((value) => value.length >= MIN_LENGTH && !isStock(value)), ...inContext])];
}

/** As a program prints it in JSON, in an address, in hex, or anywhere in base64. */
function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const base64 = [0, 1, 2].map((skipped) =>
    bytes.subarray(skipped, bytes.length - ((bytes.length - skipped) % 3)).toString("base64"),
  );
  const escaped = [JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed())];
  return [...new Set([value, ...escaped, bytes.toString("hex"), ...base64])].filter((one) => one.length >= MIN_LENGTH);
}

type Listing = { entries: number; folders: string[]; ino?: number; ctimeMs: number };

export class ProjectSecrets {
  readonly #root: string;
  /** So that a later search reads only the folders that have changed. */
  readonly #listed = new Map<string, Listing>();
  /** For each file, how it was when it was last read. */
  readonly #files = new Map<string, string>();
  readonly #values = new Set<string>();
  #unseen: Iterator<number, undefined> | undefined;
  /** The files that hold a secret. */
  readonly holders = new Set<string>();

  constructor(root: string) {
    this.#root = root;
  }

  #note(path: string): void {
    if (mayHoldCredentials(basename(path))) this.#files.getOrInsert(path, "");
  }

  #list(folder: string): Listing {
    const [time, stats] = [Date.now(), statsOf(`${folder}/.`)];
    const [entries, folders] = [entriesIn(folder) ?? [], [] as string[]];
    for (const entry of entries) {
      if (!entry.isDirectory()) {
        if (mayHoldCredentials(entry.name)) this.#note(join(folder, entry.name));
      } else if (!NOT_SEARCHED.includes(entry.name)) folders.push(join(folder, entry.name));
    }
    const listing = { entries: entries.length, folders, ino: stats?.ino, ctimeMs: stats?.ctimeMs ?? 0 };
    if (stats && !changedSince(stats, time)) this.#listed.set(folder, listing);
    return listing;
  }

  #forgetChanged(root: string): void {
    const prefix = join(root, "/");
    const folders = [...this.#listed.keys()].filter((folder) => folder === root || folder.startsWith(prefix));
    if (folders.length === 0) return;
    if (!entriesIn(root)) return this.#listed.clear();
    const paths = folders.map((folder) => `./${folder.slice(root.length)}/.`);
    eachStatus(root, paths, (status, at) => {
      const { ino, ctimeMs } = this.#listed.get(folders[at]!)!;
      if (!status || status.ino !== ino || !isSameTime(status.ctimeMs, ctimeMs)) this.#listed.delete(folders[at]!);
    });
  }

  /** Yields the number of entries in each folder. */
  *#searchBelow(root: string): Generator<number> {
    let room = MAX_SEARCHED;
    const pending = [root];
    this.#forgetChanged(root);
    for (const folder of pending) {
      const { entries, folders } = this.#listed.get(folder) ?? this.#list(folder);
      if ((room -= entries) <= 0) return;
      for (const inner of folders) pending.push(inner);
      yield entries;
    }
  }

  /** Begins to look for credential files among the shallowest entries of the project and of each added directory. */
  beginSearch(addedDirs: readonly string[] = []): void {
    this.#unseen = [this.#root, ...addedDirs].values().flatMap((root) => this.#searchBelow(root));
  }

  /** Goes on with that, for about `entries`. True once it is done. */
  search(entries = Infinity): boolean {
    for (let left = entries; left > 0;) {
      const seen = this.#unseen?.next().value;
      if (seen === undefined) return true;
      left -= seen;
    }
    return false;
  }

  /** The spellings of the secrets that are new, in the files found so far, at the top of the project and in `paths`. */
  read(paths: readonly string[]): string[] {
    for (const path of [...paths, ...namesIn(this.#root).map((name) => join(this.#root, name))]) this.#note(path);
    const fresh: string[] = [];
    for (const [path, before] of this.#files) {
      const stats = statsOf(realPath(path));
      const state = `${stats?.ctimeMs} ${stats?.size}`;
      if (state === before) continue;
      this.#files.set(path, state);
      const values = secretsIn(basename(path), readSmallText(path));
      if (stats?.isFile() && values.length > 0) this.holders.add(path);
      else this.holders.delete(path);
      for (const value of values) {
        if (this.#values.has(value) || this.#values.size >= MAX_VALUES) continue;
        this.#values.add(value);
        fresh.push(...spellingsOf(value));
      }
    }
    return fresh;
  }
}
