import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentError } from "../../protocol/failure.ts";
import { readText } from "../../system/files.ts";
import type { Environment } from "../../system/paths.ts";

/** Runs the user's editor on a file. The variable is a shell command, such as `code --wait`. */
export async function editFile(path: string, env: Environment): Promise<void> {
  const editor = env.VISUAL || env.EDITOR || "vi";
  const child = Bun.spawn(["sh", "-c", `${editor} "$1"`, "sh", path], {
    env,
    stdio: ["inherit", "inherit", "inherit"],
  });
  const code = await child.exited;
  if (code !== 0) throw new AgentError("usage", `${editor} exited with ${code}. Set EDITOR to choose another editor.`);
}

export async function editText(text: string, env: Environment): Promise<string> {
  const directory = mkdtempSync(join(tmpdir(), "agent-"));
  const path = join(directory, "prompt.md");
  try {
    writeFileSync(path, text);
    await editFile(path, env);
    return (readText(path) ?? text).trimEnd();
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
