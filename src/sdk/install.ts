/** Installs the program from a release archive that is already on disk. */
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { chmod, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { AgentError, messageOf } from "../protocol/failure.ts";

const PROGRAM = process.platform === "win32" ? "agent.exe" : "agent";
const MANIFEST = "installed.json";

export interface Release {
  /** The path of an archive that `tar` can unpack. */
  archive: string;
  /** The archive's checksum, in hex. */
  sha256: string;
  /** By default, `agent/releases` in `$XDG_CACHE_HOME` or `~/.cache`. */
  cache?: string;
}

const digest = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex");
const manifestOf = (program: Uint8Array): string => JSON.stringify({ version: 1, sha256: digest(program) });

async function isIntact(folder: string): Promise<boolean> {
  try {
    await chmod(join(folder, PROGRAM), 0o700);
    return (await readFile(join(folder, MANIFEST), "utf8")) === manifestOf(await readFile(join(folder, PROGRAM)));
  } catch {
    return false;
  }
}

/** Each file arrives by one rename, so a crash or another installer leaves nothing that passes for intact. */
async function unpack(archive: Uint8Array, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const staging = await mkdtemp(join(folder, "staging-"));
  try {
    // What is unpacked is the bytes that were checked, whatever becomes of the original.
    await writeFile(join(staging, "archive"), archive);
    await promisify(execFile)("tar", ["-xf", "archive"], { cwd: staging });
    const members = await readdir(staging, { recursive: true, withFileTypes: true });
    const found = members.find((member) => member.isFile() && member.name === PROGRAM);
    if (!found) throw new Error(`it holds no file called ${PROGRAM}`);
    const program = join(found.parentPath, PROGRAM);
    await chmod(program, 0o700);
    await writeFile(join(staging, MANIFEST), manifestOf(await readFile(program)));
    await rename(program, join(folder, PROGRAM));
    await rename(join(staging, MANIFEST), join(folder, MANIFEST));
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** The path of the release's program. Each release has a folder of its own, which is checked every time. */
export async function installRelease(release: Release, env = process.env): Promise<string> {
  const sha256 = release.sha256.trim().toLowerCase();
  if (!/^[0-9a-f]{64}$/.test(sha256)) throw new AgentError("usage", "sha256 must be 64 hexadecimal digits.");
  const cache = release.cache ?? join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "agent/releases");
  const name = basename(release.archive).replace(/\.(?:tar(?:\.\w+)?|tgz|zip)$/, "");
  const folder = resolve(cache, `${name}-${sha256.slice(0, 32)}`);
  try {
    if (await isIntact(folder)) return join(folder, PROGRAM);
    const archive = await readFile(release.archive);
    if (digest(archive) !== sha256) throw new Error(`its checksum is ${digest(archive)}, not ${sha256}`);
    await unpack(archive, folder);
    return join(folder, PROGRAM);
  } catch (error) {
    throw new AgentError("config", `Cannot install ${release.archive}: ${messageOf(error)}`);
  }
}
