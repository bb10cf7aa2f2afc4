/** The kernel's means of confining a command, and which of them this machine has. */
import { existsSync, statSync } from "node:fs";
import type { Environment } from "../../system/paths.ts";
import { selfCommand } from "../../system/version.ts";
import { LAUNCHER, type Confinement } from "./confinement.ts";
import { ABI, landlockVersion } from "./landlock.ts";

export interface Backend {
  name: string;
  /** What goes before the command. `guarded` are files inside the project to keep read-only, where that is possible. */
  prefix(confinement: Confinement, guarded: string[]): string[];
}

const SEATBELT = "/usr/bin/sandbox-exec";

const landlock: Backend = {
  name: "Landlock",
  prefix: (confinement) => [...selfCommand(), LAUNCHER, JSON.stringify(confinement)],
};

function bubblewrap(program: string): Backend {
  const bind = (option: string, paths: string[]): string[] => paths.flatMap((path) => [option, path, path]);
  const cover = (path: string): string[] =>
    statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  return {
    name: "bubblewrap",
    prefix: ({ writable, sealed, hidden, shown, network }, guarded) => [
      program,
      ..."--ro-bind / / --dev /dev --unshare-user --cap-drop ALL".split(" "),
      // The sockets of the machine's services are in /run.
      ...(network ? [] : ["--unshare-net", ...(existsSync("/run") ? cover("/run") : [])]),
      ...bind("--bind", writable),
      ...bind("--ro-bind", [...sealed, ...guarded]),
      ...hidden.flatMap(cover),
      ...bind("--ro-bind", shown),
      "--",
    ],
  };
}

/** In a profile, the last rule that matches wins. */
const seatbelt: Backend = {
  name: "Seatbelt",
  prefix({ writable, sealed, hidden, shown, network }, guarded) {
    const rule = (head: string, paths: string[]): string[] =>
      paths.map((path) => `(${head} (subpath "${path.replace(/["\\]/g, "\\$&")}"))`);
    const profile = [
      "(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen)",
      "(deny signal) (allow signal (target same-sandbox))",
      '(allow file-write* (regex #"^/dev/(null|zero|tty.*|ptmx|fd/.*|dtracehelper)$"))',
      ...rule("allow file-write*", writable),
      ...rule("deny file-write*", [...sealed, ...guarded]),
      ...rule("deny file-read-data file-write*", hidden),
      ...rule("allow file-read-data", shown),
      ...(network ? [] : ["(deny network*)"]),
    ];
    return [SEATBELT, "-p", profile.join("\n")];
  },
};

function works(backend: Backend): boolean {
  const nothing = { writable: [], sealed: [], hidden: [], shown: [], network: false };
  return Bun.spawnSync([...backend.prefix(nothing, []), "/bin/sh", "-c", ":"], { env: {}, timeout: 5000 }).success;
}

function detect(env: Environment): Backend | undefined {
  if (process.platform === "darwin") return existsSync(SEATBELT) && works(seatbelt) ? seatbelt : undefined;
  if (process.platform !== "linux") return undefined;
  if (landlockVersion() >= ABI.truncate) return landlock;
  const program = Bun.which("bwrap", { PATH: env.PATH ?? "" });
  return program && works(bubblewrap(program)) ? bubblewrap(program) : undefined;
}

let detected: { backend: Backend | undefined } | undefined;

export function findBackend(env: Environment): Backend | undefined {
  return (detected ??= { backend: detect(env) }).backend;
}
