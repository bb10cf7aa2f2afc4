import { closeSync, mkdirSync, mkdtempSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { SandboxMode } from "../../config/sections/policy.ts";
import type { Settings } from "../../config/settings.ts";
import { entriesIn, namesIn, readSmallText, readText } from "../../system/files.ts";
import { expandHome, type Environment } from "../../system/paths.ts";
import { statsOf } from "../../system/status.ts";
import type { Grants } from "../grants.ts";
import { holds, realPath, type Places } from "../places.ts";
import { configuredRules } from "../rules.ts";
import { findBackend } from "./backends.ts";
import type { Confinement } from "./confinement.ts";
import { DeniedFiles } from "./denied.ts";
import { Hosts } from "./hosts.ts";
import { restrict } from "./landlock.ts";
import { createLauncher, EXECUTE, pathOfDescriptor } from "./launcher.ts";
import { PROXY_PORT } from "./loopback.ts";
import { Namespaces } from "./namespaces.ts";
import { Network } from "./network.ts";
import { SharedFiles } from "./shared-files.ts";
import { removeTree, Store } from "./store.ts";
import { gitSettings, toolSettings, withoutCredentials, withoutGitCredentials } from "./tool-settings.ts";
import {
  caches,
  daemonRegistries,
  insteadOfTmp,
  NPM_FROM_CACHE,
  NPM_REGISTRY,
  overlayVariables,
  proxyVariables,
  separateCaches,
  toolchains,
  uvFromCache,
  PYPI,
} from "./toolchains.ts";

export const NO_SANDBOX =
  "No sandbox is available here: it needs macOS, or Linux with /proc, /dev and either Landlock (6.2 or later) or a working bubblewrap.";

/** The directories of a repository: its own, and for a worktree the one that it shares. */
function gitDirectories(project: string): string[] {
  const dotGit = join(project, ".git");
  if (!statsOf(dotGit)?.isFile()) return [dotGit];
  const own = realPath(resolve(project, /^gitdir: (.*)/.exec(readText(dotGit) ?? "")?.[1] ?? ".git"));
  // The file is the project's word. A worktree is real only if the repository points back at it.
  const back = readText(join(own, "gitdir"))?.trim();
  return back && realPath(resolve(own, back)) === dotGit ? [own, dirname(dirname(own))] : [];
}

const MAX_LAUNCHERS = 16;
const MAX_COVERS = 200;

const present = (paths: string[]): string[] => paths.filter((path) => statsOf(path)?.isSymbolicLink() === false);
const inAny = (directories: string[], path: string): boolean => directories.some((directory) => holds(directory, path));
const outermost = (paths: string[]): string[] =>
  [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && holds(other, path)));

/** Root could look into a covered directory, where git would take the files for deleted. So those are covered instead. */
function filesOf(path: string): string[] {
  const found = [path];
  for (const next of found) {
    if (found.length > MAX_COVERS) return [path];
    found.push(...(entriesIn(next) ?? []).map(({ name }) => join(next, name)));
  }
  return found.filter((file) => statsOf(file)?.isFile());
}

export interface Terms {
  mode: SandboxMode;
  /** Of the home directory, only toolchains and caches can be read. */
  privateHome?: boolean;
  /** More directories to keep readable. */
  shown?: string[];
  /** The command is known to change nothing. */
  readOnly?: boolean;
}

/** One project's sandbox. */
export class Sandbox {
  readonly hosts: Hosts;
  /** Set once a command has run with a network of its own. */
  network: Network | undefined;
  /** Set once uv has lacked something in its cache. */
  uvNeedsNetwork = false;
  readonly #settings: Settings;
  readonly #places: Places;
  readonly #keep: boolean;
  readonly #admitted = { workspaces: new Set<string>(), writable: [] as string[], guarded: [] as string[] };
  readonly #denied: Record<"read" | "write", DeniedFiles>;
  /** The latest, which may not have started yet. */
  readonly #launchers: number[] = [];
  #shown: string[] | undefined;
  #toolSettings: Map<string, (text: string) => string> | undefined;
  #registries: Map<string, string> | undefined;
  #sharedFiles: SharedFiles | undefined;
  #temporary: string | undefined;
  #store: Store | undefined;
  #namespaces: Namespaces | undefined;

  /** With `keep`, what commands add to caches is there for the project's next session. */
  constructor(settings: Settings, places: Places, grants?: Grants, keep = false) {
    this.#settings = settings;
    this.#places = places;
    this.#keep = keep;
    this.hosts = new Hosts(settings, grants);
    const rules = configuredRules(settings);
    this.#denied = { read: new DeniedFiles("read", rules, places), write: new DeniedFiles("write", rules, places) };
    this.#extent.writable.push(...this.#resolve(settings.config.sandbox.writable));
  }

  /** A workspace is looked at once, before any command could have changed where its repository is said to be. */
  get #extent(): { writable: string[]; guarded: string[] } {
    const { workspaces, writable, guarded } = this.#admitted;
    for (const workspace of this.#places.workspaces.filter((path) => !workspaces.has(path))) {
      workspaces.add(workspace);
      const repositories = gitDirectories(workspace);
      const submodules = repositories.flatMap((path) =>
        namesIn(join(path, "modules")).map((name) => join(path, "modules", name)),
      );
      const inRepository = ["config", "config.worktree", "commondir", "hooks"];
      writable.push(workspace, ...repositories);
      guarded.push(
        ...[...repositories, ...submodules].flatMap((directory) => inRepository.map((name) => join(directory, name))),
        ...[".git", ".agent/agent.toml", ".mcp.json"].map((name) => join(workspace, name)),
      );
    }
    return this.#admitted;
  }

  get #writable(): string[] {
    return outermost(this.#extent.writable);
  }

  /** Files inside what is writable that would run code outside the sandbox, or change the rules. */
  get guarded(): string[] {
    return this.#extent.guarded;
  }

  #resolve(paths: readonly string[]): string[] {
    return paths.map((path) => realPath(resolve(this.#places.project, expandHome(path, this.#places.home))));
  }

  /** The name of what confines commands here, if anything can. */
  get backend(): string | undefined {
    return findBackend(this.#settings)?.name;
  }

  /** Whether commands share a loopback, a /tmp and caches of their own. */
  get isolated(): boolean {
    const backend = findBackend(this.#settings);
    return backend?.name === "Landlock" && backend.namespaces;
  }

  /** What `TMPDIR` is inside. It is the same directory outside. */
  get temporary(): string {
    return (this.#temporary ??= mkdtempSync(join(realPath(resolve(this.#settings.env.TMPDIR || "/tmp")), "agent-")));
  }

  /** A scratch directory that holds the user's own files is not scratch. */
  #mayOverlay(directory: string): boolean {
    const { home, data, config } = this.#places;
    return ![home, data, config].some((own) => holds(directory, own)) && !inAny(this.#writable, directory);
  }

  isTemporary(path: string): boolean {
    return this.#temporary !== undefined && holds(this.#temporary, path);
  }

  /** False for what /tmp already holds: a change to that would stay in the sandbox, which is not what was meant. */
  canWrite(path: string): boolean {
    if (inAny(this.#writable, path) || this.isTemporary(path)) return true;
    const entry = /^\/tmp\/[^/]+/.exec(path)?.[0];
    return (
      entry !== undefined &&
      !statsOf(entry) &&
      (this.#namespaces?.overlays.has("/tmp") ?? (this.#mayOverlay("/tmp") && this.isolated))
    );
  }

  /** Whether a command of `auto` mode can read it, credentials and rules aside. */
  canRead(path: string): boolean {
    const { home, outputs } = this.#places;
    return !holds(home, path) || this.canWrite(path) || inAny([outputs, ...this.#toolchains()], path);
  }

  /** Whether a command has written `path` in its own /tmp, where the file tools do not see it. */
  isPrivateCopy(path: string): boolean {
    return holds("/tmp", path) && this.#store?.holdsChange("/tmp", path) === true;
  }

  /** The files that deny rules keep from being read or changed. */
  denied(): string[] {
    return Object.values(this.#denied).flatMap((files) => files.find());
  }

  #toolchains(): string[] {
    const { home, project } = this.#places;
    const { env, config } = this.#settings;
    const found = (): string[] =>
      [...this.#places.impersonal, ...toolchains(home, project, env)].filter(statsOf).map(realPath);
    return (this.#shown ??= outermost([
      ...found().filter((path) => path !== home && holds(home, path)),
      ...this.#resolve(config.sandbox.readable),
    ]));
  }

  /** A cache that is missing is made, as its tool would have done, since a command cannot. */
  #caches(): string[] {
    const { env } = this.#settings;
    const { home } = this.#places;
    const wanted = caches(home, env).filter(({ path, program }) => {
      if (statsOf(path)) return true;
      if (!program || !statsOf(home) || !Bun.which(program, { PATH: env.PATH ?? "" })) return false;
      try {
        return mkdirSync(path, { recursive: true }) !== undefined;
      } catch {
        return false;
      }
    });
    return outermost(wanted.map(({ path }) => realPath(path)).filter((path) => this.#mayOverlay(path)));
  }

  #openStore(): Store {
    const { data, project } = this.#places;
    try {
      return (this.#store ??= new Store(join(data, "sandbox"), project, this.#keep));
    } catch {
      // A run that saves nothing needs no data directory.
      return (this.#store = new Store(mkdtempSync(`${this.temporary}-`), project, false));
    }
  }

  get sharedFiles(): SharedFiles {
    return (this.#sharedFiles ??= new SharedFiles(join(this.#openStore().directory, "separated")));
  }

  /** For each place in which the user's build daemons are listed, an empty one. */
  #ownRegistries(): Map<string, string> {
    const found = (): string[] => daemonRegistries(this.#places.home, this.#settings.env).filter(statsOf).map(realPath);
    return (this.#registries ??= new Map(found().map((path) => [path, this.#openStore().scratch(path)])));
  }

  #openNamespaces(): Namespaces {
    const store = this.#openStore();
    const paths = outermost([...this.#caches(), ...["/tmp"].filter((path) => this.#mayOverlay(path))]);
    const namespaces = Namespaces.open(paths.map((path) => store.overlay(path, path === "/tmp")));
    this.network = new Network(namespaces.loopback, this.hosts, this.#settings.env);
    return namespaces;
  }

  /** The tools' settings. For each that holds credentials, a copy without them, unless the user has named it. */
  #settingsOfTools(denied: string[]): { whole: string[]; copies: Map<string, string> } {
    const { env, config } = this.#settings;
    const { home } = this.#places;
    const cleanedBy = (clean: (text: string) => string, paths: string[]) =>
      paths.filter(statsOf).map((path) => [realPath(path), clean] as const);
    this.#toolSettings ??= new Map([
      ...cleanedBy(withoutCredentials, toolSettings(home, env)),
      // Only a mount can put a copy in its place, and git does not run if its config is hidden.
      ...cleanedBy(this.isolated ? withoutGitCredentials : (text) => text, gitSettings(home, env)),
    ]);
    const named = this.#resolve(config.sandbox.readable);
    const [whole, copies] = [[] as string[], new Map<string, string>()];
    for (const [path, clean] of this.#toolSettings) {
      // A link may lead to a store of credentials, or to the project, where commands work on the file itself.
      if (inAny([...denied, ...this.#writable], path) || this.#places.store(dirname(path))) continue;
      const text = readSmallText(path);
      if (!text && statsOf(path)?.size !== 0) continue;
      const plain = named.includes(path) ? text : clean(text);
      if (plain === text) whole.push(path);
      else copies.set(path, this.#openStore().standIn(path, plain));
    }
    return { whole, copies };
  }

  #confinement({ mode, privateHome, shown = [] }: Terms, more: string[]): Confinement {
    const { home, project, config, hidden, cwd } = this.#places;
    const dotFiles = holds(project, home) ? namesIn(home).filter((name) => name.startsWith(".")) : [];
    const denied = this.#denied.read.find();
    const { whole, copies } = this.#settingsOfTools(denied);
    const opened = [...whole, ...(this.isolated ? copies.keys() : copies.values())];
    const registries = this.#ownRegistries();
    const closed = [...hidden, ...copies.keys(), ...(this.isolated ? [] : registries.keys())];
    const stores = present(closed.filter((path) => !holds(path, cwd) && !opened.includes(path)));
    const hidesHome = privateHome && !inAny([...this.#writable, ...this.#toolchains()], home) && home !== "/";
    const asRoot = this.isolated && process.geteuid!() === 0;
    return {
      writable: present(outermost([...this.#writable, this.temporary, ...more])),
      sealed: [
        ...present([config, ...dotFiles.map((name) => join(home, name))]),
        ...stores,
        ...this.#denied.write.find(),
        ...present([...(this.#sharedFiles?.failed.keys() ?? [])]),
      ],
      hidden: [...stores, ...(hidesHome ? present([home]) : []), ...(asRoot ? denied.flatMap(filesOf) : denied)],
      shown: present([...shown.map(realPath), ...opened, ...(hidesHome ? this.#toolchains() : [])]).filter(
        (path) => !inAny(denied, path),
      ),
      standIns: new Map([...copies, ...(this.isolated ? registries : [])]),
      network: mode !== "strict" || this.hosts.open,
      sockets: mode !== "strict",
    };
  }

  /** How to start `argv` inside. */
  launch(argv: string[], env: Environment, terms: Terms): { argv: string[]; env: Environment } {
    const backend = findBackend(this.#settings);
    if (!backend) throw new Error(NO_SANDBOX);
    const { home, workspaces } = this.#places;
    const namespaces = this.isolated ? (this.#namespaces ??= this.#openNamespaces()) : undefined;
    const store = namespaces ? undefined : this.#openStore();
    if (!terms.readOnly) Array.from(this.sharedFiles.separate(workspaces));
    const confinement = this.#confinement(terms, store ? [store.caches] : []);
    const proxied = namespaces && !confinement.network;
    if (proxied) this.network!.prepare();
    const npmrc = namespaces ? undefined : confinement.standIns?.get(realPath(join(home, ".npmrc")));
    const variables = {
      ...(proxied && this.hosts.verdict(NPM_REGISTRY) !== "allow" && NPM_FROM_CACHE),
      ...(proxied && !this.uvNeedsNetwork && this.hosts.verdict(PYPI) !== "allow" && uvFromCache(argv.join(" "))),
      ...(namespaces && overlayVariables(home, env)),
      ...(npmrc && { npm_config_userconfig: npmrc }),
      ...env,
      ...(store && separateCaches(store.caches, home, env)),
      ...(!namespaces?.overlays.has("/tmp") && insteadOfTmp(this.temporary, confinement.sockets, env)),
      ...(proxied && proxyVariables(PROXY_PORT, env)),
    };
    if (backend.name !== "Landlock") {
      const guarded = present(this.guarded).filter(
        (path) => !statsOf(path)!.isDirectory() || !workspaces.some((one) => path === join(one, ".git")),
      );
      return { argv: [...backend.prefix(confinement, guarded), ...argv], env: variables };
    }
    const program = Bun.which(argv[0]!, { PATH: env.PATH ?? "" });
    if (!program) throw new Error(`${argv[0]} was not found.`);
    const steps = namespaces?.confine(confinement, backend.abi, this.temporary) ?? restrict(confinement, backend.abi);
    const launcher = createLauncher([...steps, EXECUTE]);
    if (this.#launchers.push(launcher) > MAX_LAUNCHERS) closeSync(this.#launchers.shift()!);
    return { argv: [pathOfDescriptor(launcher), program, ...argv], env: variables };
  }

  close(): void {
    this.network?.close();
    this.#namespaces?.close();
    this.#store?.close();
    for (const launcher of this.#launchers.splice(0)) closeSync(launcher);
    for (const denied of Object.values(this.#denied)) denied.close();
    if (this.#temporary) removeTree(this.#temporary);
    this.network = this.#namespaces = this.#store = this.#temporary = undefined;
    this.#registries = this.#sharedFiles = undefined;
  }
}
