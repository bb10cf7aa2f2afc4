/** An agent in another program reads with its own tools, so it works in a folder apart from the user's. */
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { makePrivateDirectory } from "../system/files.ts";
import type { Subject } from "./subject.ts";

/** What such agents would obey or run. They see changes to these in the diff, as data. */
const AGENT_FILE = /(?:^|\/)(?:(?:AGENTS|CLAUDE|GEMINI)[^/]*\.md$|\.(?!github\/)[^/]+(?:\/|$)|opencode\.json)/i;

/** Writes read-only copies of the changed and selected files, with secrets masked. The caller removes the folder. */
export async function writeExcerpt({ snapshot, files }: Subject): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "agent-review-"));
  for (const path of new Set(files.filter(({ withheld }) => !withheld).map((file) => file.path))) {
    const text = AGENT_FILE.test(path) ? undefined : await snapshot.text(path);
    if (text === undefined) continue;
    makePrivateDirectory(dirname(join(folder, path)));
    writeFileSync(join(folder, path), text, { mode: 0o400 });
  }
  return folder;
}
