/** Linux: confines this process with Landlock and seccomp, which need no privilege, then becomes the command. */
import { ptr } from "bun:ffi";
import { closeSync, fstatSync, openSync, readdirSync, writeSync } from "node:fs";
import { libc } from "../../system/libc.ts";
import type { Confinement } from "./confinement.ts";

const SYSCALL = { createRuleset: 444, addRule: 445, restrictSelf: 446, ioUringSetup: 425 };
const ARCHITECTURE =
  process.arch === "arm64"
    ? { audit: 0xc00000b7, socket: 198, prctl: 167, capget: 90, capset: 91, sigaction: 134 }
    : { audit: 0xc000003e, socket: 41, prctl: 157, capget: 125, capset: 126, sigaction: 13 };

/** The first versions that control truncation, signals and abstract sockets, and named sockets. */
export const ABI = { truncate: 3, scopes: 6, namedSockets: 9 };
const RIGHT = {
  execute: 1 << 0,
  writeFile: 1 << 1,
  readFile: 1 << 2,
  makeDevices: (1 << 6) | (1 << 11),
  /** Removing, making, linking and moving entries. */
  entries: 0b11_1111_1111 << 4,
  truncate: 1 << 14,
  connect: 1 << 16,
};
const READ = RIGHT.execute | RIGHT.readFile;
const WRITE = RIGHT.writeFile | RIGHT.truncate | RIGHT.entries;
const SCOPE = { abstractSockets: 1, signals: 2 };
const [SIGPIPE, SIGXFSZ] = [13, 25];
const O_PATH = 0o10000000;
const DEVICES = "null zero full random urandom tty ptmx pts shm".split(" ").map((name) => `/dev/${name}`);
/** What root needs to work on files as usual: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, NET_BIND_SERVICE. */
const KEPT_CAPABILITIES = 0b100_1111_1011;

let bound: ((...args: [number, number, number, number, number, number]) => number) | undefined;

function syscall(number: number, a = 0, b = 0, c = 0, d = 0): number {
  bound ??= libc({ syscall: { args: ["i64", "i64", "i64", "i64", "i64", "i64"], returns: "i32" } }).syscall;
  return bound(number, a, b, c, d, 0);
}

function required(what: string, result: number): number {
  if (result < 0) throw new Error(`the kernel refused ${what}`);
  return result;
}

/** Zero or less where there is no Landlock. */
export function landlockVersion(): number {
  return syscall(SYSCALL.createRuleset, 0, 0, 1);
}

const rule = new DataView(new ArrayBuffer(12));

function addRule(ruleset: number, path: string, rights: number): void {
  let descriptor: number;
  try {
    descriptor = openSync(path, O_PATH);
  } catch {
    return;
  }
  const holdsEntries = (rights & RIGHT.entries) !== 0 && fstatSync(descriptor).isDirectory();
  const fitting = rights & ~(holdsEntries ? RIGHT.makeDevices : RIGHT.entries);
  rule.setBigUint64(0, BigInt(fitting), true);
  rule.setInt32(8, descriptor, true);
  // A rule that fails only leaves its path closed.
  syscall(SYSCALL.addRule, ruleset, 1, ptr(rule));
  closeSync(descriptor);
}

/** Landlock can only add, so a directory that holds an exception is opened entry by entry. */
function allow(ruleset: number, path: string, rights: number, exceptions: readonly string[]): void {
  if (exceptions.includes(path)) return;
  const prefix = path === "/" ? path : `${path}/`;
  const inside = exceptions.filter((exception) => exception.startsWith(prefix));
  if (inside.length === 0) return addRule(ruleset, path, rights);
  try {
    for (const entry of readdirSync(path, { withFileTypes: true })) {
      if (!entry.isSymbolicLink()) allow(ruleset, prefix + entry.name, rights, inside);
    }
  } catch {
    // What cannot be listed stays closed.
  }
}

function restrictFiles({ writable, sealed, hidden, shown, network }: Confinement, abi: number): void {
  const connect = !network && abi >= ABI.namedSockets ? RIGHT.connect : 0;
  const scopes = abi < ABI.scopes ? 0 : SCOPE.signals | (network ? 0 : SCOPE.abstractSockets);
  const attributes = new BigUint64Array([READ | WRITE | connect, 0, scopes].map(BigInt));
  const ruleset = required(
    "a Landlock ruleset",
    syscall(SYSCALL.createRuleset, ptr(attributes), attributes.byteLength),
  );
  allow(ruleset, "/", READ, [...hidden, "/dev"]);
  for (const path of shown) addRule(ruleset, path, READ);
  for (const path of DEVICES) addRule(ruleset, path, READ | WRITE);
  for (const path of writable) allow(ruleset, path, READ | WRITE, [...hidden, ...sealed]);
  required("the Landlock rules", syscall(SYSCALL.restrictSelf, ruleset));
  closeSync(ruleset);
}

/** Installs a filter of classic BPF instructions, each as its code, its two jumps and its operand. */
export function installFilter(instructions: readonly (readonly [number, number, number, number])[]): void {
  const words = instructions.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  // The header and the program share a buffer, so that neither can be collected while the kernel reads the other.
  const filter = new Uint32Array([instructions.length, 0, 0, 0, ...words]);
  new DataView(filter.buffer).setBigUint64(8, BigInt(ptr(filter, 16)), true);
  required("the seccomp filter", syscall(ARCHITECTURE.prctl, 22, 2, ptr(filter)));
}

/** Landlock knows only some protocols, so sockets are refused as they are made. */
function closeNetwork(abi: number): void {
  const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
  const [ALLOW, UNREACHABLE, NO_SUCH_CALL] = [0x7fff0000, 0x50000 | 101, 0x50000 | 38];
  const [AF_UNIX, AF_NETLINK, X32_CALLS] = [1, 16, 0x40000000];
  installFilter([
    [LOAD, 0, 0, 4],
    [IF_EQUAL, 0, 9, ARCHITECTURE.audit],
    [LOAD, 0, 0, 0],
    [IF_AT_LEAST, 7, 0, X32_CALLS],
    [IF_EQUAL, 6, 0, SYSCALL.ioUringSetup],
    [IF_EQUAL, 0, 4, ARCHITECTURE.socket],
    [LOAD, 0, 0, 16],
    [IF_EQUAL, 2, 0, AF_NETLINK],
    [IF_EQUAL, 1, 0, abi >= ABI.namedSockets ? AF_UNIX : AF_NETLINK],
    [RETURN, 0, 0, UNREACHABLE],
    [RETURN, 0, 0, ALLOW],
    [RETURN, 0, 0, NO_SUCH_CALL],
  ]);
}

export function forgoNewPrivileges(): void {
  required("no_new_privs", syscall(ARCHITECTURE.prctl, 38, 1));
}

/** Without this, root could load a module or reconfigure the machine from inside. */
function dropCapabilities(): void {
  const header = new Uint32Array([0x20080522, 0]);
  const sets = new Uint32Array(6);
  required("to read capabilities", syscall(ARCHITECTURE.capget, ptr(header), ptr(sets)));
  sets.set([sets[0]! & KEPT_CAPABILITIES, sets[1]! & KEPT_CAPABILITIES, 0, 0, 0, 0]);
  required("to drop capabilities", syscall(ARCHITECTURE.capset, ptr(header), ptr(sets)));
}

/** Never returns: it becomes the program, or exits with 126. */
export function launch([confinement = "", program = "", ...args]: string[]): never {
  try {
    const terms = JSON.parse(confinement) as Confinement;
    const path = Bun.which(program);
    if (!path) throw new Error(`${program} was not found`);
    const abi = landlockVersion();
    forgoNewPrivileges();
    restrictFiles(terms, abi);
    if (!terms.network) closeNetwork(abi);
    dropCapabilities();
    // The runtime ignores these, and a program would inherit that.
    const defaultAction = new BigUint64Array(4);
    for (const signal of [SIGPIPE, SIGXFSZ]) syscall(ARCHITECTURE.sigaction, signal, ptr(defaultAction), 0, 8);
    process.execve!(path, [program, ...args], process.env);
  } catch (error) {
    writeSync(2, `agent: the command did not start in the sandbox: ${(error as Error).message}\n`);
  }
  process.exit(126);
}
