/** What a command's output shows that it was refused, with the way to allow it. The exit code may be a pipe's. */
import { resolve } from "node:path";
import { realPath, type Places } from "../../policy/places.ts";
import type { Sandbox } from "../../policy/sandbox/sandbox.ts";
import { displayPath, expandHome } from "../../system/paths.ts";
import { statsOf } from "../../system/status.ts";

const REFUSED = /permission denied|not permitted|read-only file system|EACCES|EPERM|EROFS/i;
const READ_ONLY = /read-only file system|EROFS/i;
const SIGNAL = /\bp?kill\b.*not permitted/i;
/** Git does not say that it was refused the key. */
const UNSIGNED = /^error: (?:gpg failed to sign the data|Couldn't load public key )/m;
const NO_KEYS = "The sandbox hides the keys that git signs with, so a signed commit or tag must be made outside it.";
const PATH = /(?<=^|[\s'"`‘(])(?:~|\.\.?)?\/[^\s'"`’:,)]+/g;
/** A relative name can lead out of the project by a link. */
const WORD = /[^\s'"`‘’:,()]+/g;
const MAX_LINES = 20;
const MAX_LINE_LENGTH = 1000;
const MAX_NAMED = 3;

export function refusedFiles(output: string, ok: boolean, sandbox: Sandbox, places: Places): string[] {
  if (UNSIGNED.test(output)) return [NO_KEYS];
  if (!REFUSED.test(output)) return [];
  const lines = output.split("\n").filter((line) => line.length < MAX_LINE_LENGTH && REFUSED.test(line));
  const remarks = lines.slice(0, MAX_LINES).flatMap((line) => {
    if (SIGNAL.test(line))
      return "A sandboxed command can signal only what it started itself. End a job with job_kill.";
    const denied = sandbox.denied().find((path) => line.includes(displayPath(places.cwd, path)));
    if (denied) return `A rule keeps ${displayPath(places.cwd, denied)} from commands.`;
    // The program that complains comes first, and the file last.
    const named = line.match(PATH)?.at(-1) ?? line.match(WORD)?.findLast((word) => statsOf(resolve(places.cwd, word)));
    const path = named && realPath(resolve(places.cwd, expandHome(named, places.home)));
    if (!path || sandbox.canWrite(path)) return [];
    if (places.store(path)) return `The sandbox hides ${path}, which may hold credentials.`;
    return sandbox.canRead(path) || READ_ONLY.test(line)
      ? `The sandbox refused a change to ${path}. The user can add its directory to sandbox.writable.`
      : `The sandbox refused ${path}. The user can add it to sandbox.readable, or to sandbox.writable.`;
  });
  if (remarks.length === 0) return ok ? [] : ["The sandbox may be the cause."];
  return [...new Set(remarks)].slice(0, MAX_NAMED);
}
