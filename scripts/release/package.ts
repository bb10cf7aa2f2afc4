/** Turns the binaries in `dist/TARGET` into `dist/release`: archives, notices, a bill of materials and checksums. */
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { version } from "../../package.json";
import { ROOT } from "../build.ts";
import { billOfMaterials, components, notices } from "./components.ts";
import { binaryOf, chosenTargets, run } from "./targets.ts";

const RELEASE = join(ROOT, "dist/release");
const NOTICES = "THIRD_PARTY_NOTICES.txt";
/** Files that the program prints, with the commands. */
const PRINTED = {
  "agent.1": ["man"],
  "completions/agent.bash": ["completions", "bash"],
  "completions/_agent": ["completions", "zsh"],
  "completions/agent.fish": ["completions", "fish"],
};

async function archive(target: string): Promise<void> {
  const name = `agent-${version}-${target}`;
  const [folder, binary] = [join(RELEASE, name), binaryOf(target)];
  const copied = ["README.md", "LICENSE", "CHANGELOG.md", "docs"].map((file) => join(ROOT, file));
  for (const path of [binary, join(RELEASE, NOTICES), ...copied]) {
    cpSync(path, join(folder, basename(path)), { recursive: true });
  }
  // A workflow's artifacts lose their modes.
  chmodSync(join(folder, basename(binary)), 0o755);
  for (const [file, args] of Object.entries(PRINTED)) {
    await Bun.write(join(folder, file), `${run([process.execPath, "src/main.ts", ...args], ROOT)}\n`);
  }
  const pack = target.includes("windows") ? ["zip", "-qr", `${name}.zip`] : ["tar", "-cJf", `${name}.tar.xz`];
  run([...pack, name], RELEASE);
  rmSync(folder, { recursive: true });
}

rmSync(RELEASE, { recursive: true, force: true });
mkdirSync(RELEASE, { recursive: true });
const inside = await components();
writeFileSync(join(RELEASE, NOTICES), notices(inside));
writeFileSync(join(RELEASE, `agent-${version}.cdx.json`), billOfMaterials(inside));
for (const target of chosenTargets()) await archive(target);

const sums = readdirSync(RELEASE)
  .sort()
  .map((name) => `${Bun.SHA256.hash(readFileSync(join(RELEASE, name)), "hex")}  ${name}\n`);
writeFileSync(join(RELEASE, "SHA256SUMS"), sums.join(""));
