import type { Client } from "../../protocol/commands.ts";
import type { TrustStatus } from "../../protocol/policy.ts";
import { displayPath } from "../../system/paths.ts";
import type { Display } from "../display.ts";
import { cut, spelledOut } from "../layout.ts";
import { style } from "../style.ts";
import { picker } from "./picker.ts";

/** True if the user now trusts the project. No is selected first, so that a stray Enter grants nothing. */
export async function askForTrust(
  display: Display,
  client: Client,
  { root, files, digest }: TrustStatus,
): Promise<boolean> {
  display.print(["", style.warning("These files of the project can run programs or widen what is allowed:")]);
  for (const { path, does } of files.filter(({ trusted }) => !trusted)) {
    const lines = does.flatMap((line) => spelledOut(line).split("\n"));
    const rows = lines.flatMap((line) => cut(line, display.width - 4)).map((row) => `    ${row}`);
    display.print([`  ${style.bold(spelledOut(displayPath(root, path)))}`, ...rows]);
  }
  const items = [
    { label: "No", detail: "go on without them; their restrictions still apply", value: false },
    { label: "Yes", detail: "trust them until they change", value: true },
  ];
  const [trusts = false] = (await display.open(picker({ title: "Trust this project?", items, placeholder: "" }))) ?? [];
  if (trusts) await client.send({ type: "trust", digest });
  return trusts;
}
