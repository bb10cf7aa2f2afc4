/** Programs that change files, and which of their arguments they change. */
import { basename, dirname } from "node:path";
import { expandHome } from "../../system/paths.ts";
import { statsOf } from "../../system/status.ts";
import type { Loss } from "../actions.ts";
import { holds, realPath } from "../places.ts";
import type { Arg, Line } from "./line.ts";
import { has, parseOptions, valuesOf } from "./options.ts";
import { each, readsAll, type Program } from "./readers.ts";

const SYSTEM_DIRECTORY =
  /^\/(?:private\/)?(?:bin|boot|dev|etc|home|lib\w*|opt|root|sbin|usr(?:\/(?:s?bin|lib\w*))?|var|Users|System|Library|Applications)$/;

/** Stops the line if `targets` take in the system or the home directory. */
export function guardVitals(line: Line, targets: readonly Arg[], verb: string): void {
  const home = realPath(line.home);
  for (const target of targets.filter(({ text }) => text !== "")) {
    const everything = target.glob !== undefined && /^\.?\*+$/.test(basename(target.glob));
    const whole = everything ? { ...target, known: true, value: dirname(target.glob!) } : target;
    const vital = line
      .paths(whole)
      .map(realPath)
      .find((path) => holds(path, home) || SYSTEM_DIRECTORY.test(path));
    if (vital) return line.hardstop(`it would ${verb} ${vital === home ? "the home directory" : vital}`);
  }
  // A list such as {bin,etc} has its text on the first item alone.
  const rest = targets.filter(({ text, glob }) => text === "" && !glob);
  if (rest.length > 0)
    guardVitals(
      line,
      rest.map((arg) => ({ ...arg, text: arg.value || "." })),
      verb,
    );
}

export function deletion(line: Line, targets: readonly Arg[]): Loss {
  const names = targets.map(({ text }) => text.replace(/["']|\/$/g, "")).filter(Boolean);
  const paths = targets.map((target) => target.under?.roots ?? line.paths(target));
  const [cwd] = line.scope.cwds;
  if (cwd && paths.every((found) => found.length > 0)) return { of: "files", names, cwd, paths: paths.flat() };
  return { of: "other", names, description: "files that are only known when it runs" };
}

function changesOperands(valued: string, skipped = 0): Program {
  return (line, args) => {
    for (const target of parseOptions(args, { valued }).operands.slice(skipped)) line.write(target, true);
    return "changes";
  };
}

const rm: Program = (line, args) => {
  const parsed = parseOptions(args);
  for (const target of parsed.operands) line.write(target, true);
  if (!has(parsed, "-r -R --recursive")) return "changes";
  guardVitals(line, parsed.operands, "delete");
  return { effect: "changes", loss: deletion(line, parsed.operands) };
};

const changesAccess: Program = (line, args) => {
  const parsed = parseOptions(args);
  // In `chmod -x file` the mode passes for an option.
  const targets = parsed.operands.slice(has(parsed, "-x -w -r --reference") ? 0 : 1);
  for (const target of targets) line.write(target, true);
  if (has(parsed, "-R --recursive")) guardVitals(line, targets, "change who may use all of");
  return "changes";
};

function copies(moves: boolean): Program {
  return (line, args) => {
    const parsed = parseOptions(args, { valued: "-t -S -m -o -g --target-directory" });
    const sources = parsed.operands;
    const target = valuesOf(parsed, "-t --target-directory")[0] ?? sources.pop();
    if (!target) return "changes";
    readsAll(line, { operands: sources, options: [] }, () => false);
    const intoDirectory = line.paths(target).some((path) => statsOf(realPath(path))?.isDirectory());
    const inside = sources.map(({ value, known }) => (known ? `${target.value}/${basename(value)}` : target.value));
    for (const value of intoDirectory && sources.length > 0 ? inside : [target.value]) {
      line.write({ ...target, value }, true);
    }
    if (moves) {
      for (const source of sources) line.write(source, true);
      guardVitals(line, sources, "move");
    }
    return "changes";
  };
}

const dd: Program = (line, args) => {
  for (const arg of args) {
    const file = { ...arg, value: expandHome(arg.value.slice(3), line.home) };
    if (arg.value.startsWith("if=")) line.read(file);
    if (arg.value.startsWith("of=")) line.write(file, true);
  }
  return "changes";
};

export const formatsDisks: Program = (line, args) => {
  const lists = has(parseOptions(args), "-l --list");
  const device = args.find(({ value }) => value.startsWith("/dev/"));
  if (device && !lists) line.hardstop(`it would write to the device ${device.value}`);
  return "unknown";
};

function downloads(output: string, valued: string, keepsName: string | true): Program {
  return (line, args) => {
    const parsed = parseOptions(args, { valued: `${output} ${valued}` });
    const targets = valuesOf(parsed, output).filter(({ value }) => value !== "-");
    line.fetches++;
    for (const target of targets) line.write(target, true);
    for (const { value } of [...targets, ...(keepsName === true || has(parsed, keepsName) ? parsed.operands : [])])
      line.downloads.add(basename(value));
    for (const arg of args) line.read({ ...arg, value: arg.value.replace(/^[^@]*@/, "") });
    return "unknown";
  };
}

const rsync: Program = (line, args) => {
  const parsed = parseOptions(args, { valued: "-e --exclude --include" });
  const target = parsed.operands.at(-1);
  if (!target || target.value.includes(":")) return "unknown";
  line.write(target, true);
  if (parsed.options.some(({ name }) => name.startsWith("--del"))) guardVitals(line, [target], "delete");
  return "changes";
};

export const WRITERS: [string, Program][] = [
  ...each("tee rmdir unlink", changesOperands("")),
  ...each("chmod chown chgrp", changesAccess),
  ...each("cp ln install", copies(false)),
  ...each("fdisk sfdisk sgdisk gdisk parted wipefs blkdiscard mkswap mke2fs cryptsetup diskutil", formatsDisks),
  ["touch", changesOperands("-d -r -t")],
  ["mkdir", changesOperands("-m")],
  ["truncate", changesOperands("-s -r")],
  ["shred", changesOperands("-n -s")],
  ["mv", copies(true)],
  ["curl", downloads("-o --output", "-H -d -X -u -A -F -w -m -x", "-O --remote-name")],
  ["wget", downloads("-O --output-document", "-P -U -T -t", true)],
  ["rsync", rsync],
  ["rm", rm],
  ["dd", dd],
];
