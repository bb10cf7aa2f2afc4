import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { input } from "./runner.js";

const WINDOWS = process.platform === "win32";

function ownRelease() {
  const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
  const { GITHUB_SERVER_URL: server, GITHUB_ACTION_REPOSITORY: repository } = process.env;
  if (!repository) throw new Error("An action that is used by its path needs the archive input.");
  const libc = existsSync("/etc/alpine-release") ? "-musl" : "";
  const ending = WINDOWS ? "windows-x64.zip" : `${process.platform}-${process.arch}${libc}.tar.xz`;
  return `${server}/${repository}/releases/download/v${version}/agent-${version}-${ending}`;
}

async function load(place) {
  if (!/^https?:/.test(place)) return readFileSync(place);
  const response = await fetch(place);
  if (!response.ok) throw new Error(`${place} answered ${response.status}.`);
  return Buffer.from(await response.arrayBuffer());
}

async function listedChecksum(archive) {
  const name = archive.split(/[\\/]/).at(-1);
  const sums = await load(`${archive.slice(0, -name.length)}SHA256SUMS`);
  const line = sums
    .toString()
    .split(/\r?\n/)
    .find((listed) => listed.slice(66) === name);
  if (!line) throw new Error(`SHA256SUMS does not list ${name}.`);
  return line.slice(0, 64);
}

/** Unpacks the program into `folder` once its archive has the right checksum, and returns its path. */
export async function install(folder) {
  const archive = input("archive") || ownRelease();
  const wanted = (input("sha256") || (await listedChecksum(archive))).toLowerCase();
  const bytes = await load(archive);
  const found = createHash("sha256").update(bytes).digest("hex");
  if (found !== wanted) throw new Error(`The checksum of ${archive} is ${found}, not ${wanted}.`);
  writeFileSync(join(folder, "archive"), bytes);
  // Git's tar, which may come first on the path, cannot read a zip file.
  execFileSync(WINDOWS ? join(process.env.SystemRoot, "System32/tar.exe") : "tar", ["-xf", "archive"], { cwd: folder });
  const program = readdirSync(folder, { recursive: true }).find((path) => /(?:^|[\\/])agent(?:\.exe)?$/.test(path));
  if (!program) throw new Error(`${archive} holds no program called agent.`);
  return join(folder, program);
}
