import { existsSync } from "node:fs";
import { join } from "node:path";
import { statsOf } from "../system/status.ts";
import type { Workspace } from "./workspace.ts";

/** Where a search starts, and the pattern for the paths below that. */
export interface Scope {
  root: string;
  pattern: string;
}

/** The leading parts of a pattern that exist are taken literally. One without a slash matches at any depth. */
export function scopeOf(workspace: Workspace, path = "", glob = ""): Scope {
  let root = workspace.resolve(path);
  const negation = glob.startsWith("!") ? "!" : "";
  const directory = glob !== "" && statsOf(join(root, glob))?.isDirectory();
  if (!glob.includes("/") && !directory) {
    const name = glob.slice(negation.length);
    const choices = /^[^{]*,\s*\*[^{]*$/.test(name) ? `{${name.replace(/,\s+/g, ",")}}` : name;
    return { root, pattern: glob ? `${negation}**/${choices}` : "**" };
  }
  // A pattern may well repeat the path, as it would be given to ripgrep.
  const repeated = `${workspace.show(root)}/`;
  const relative = glob.startsWith(repeated) && !existsSync(join(root, repeated)) ? glob.slice(repeated.length) : glob;
  if (relative === "") return { root, pattern: "**" };
  const segments = relative.split("/");
  if (segments[0] === "" || segments[0] === "~") root = workspace.resolve(segments.shift() || "/");
  while (segments.length > 0 && existsSync(join(root, segments[0]!))) root = join(root, segments.shift()!);
  return { root, pattern: segments.join("/").replace(/\/$/, "/**") || "**" };
}
