/** Splits a command line. `parseArgs` would take a prompt that is a Markdown list for flags, and is slow to load. */
import type { Flags } from "./command.ts";

/** `index` is the place of its argument on the command line. */
export type Token = { index: number } & (
  | { kind: "positional"; value: string }
  | { kind: "terminator" }
  | { kind: "option"; name: string; rawName: string; value?: string; inline?: boolean }
);

/** No flag has a space in its name. */
const LONG = /^--([^=\s]+)(?:=([^]*))?$/;
const SHORT = /^-([^-\s]\S*)$/;

export function tokenize(argv: readonly string[], flags: Flags): Token[] {
  const tokens: Token[] = [];
  let onlyText = false;
  for (let index = 0; index < argv.length; index++) {
    const arg = argv[index]!;
    const addOption = (name: string, rawName: string, inline: string | undefined): void => {
      const option = { kind: "option", index, name, rawName, inline: inline !== undefined } as const;
      tokens.push({ ...option, value: inline ?? (flags[name]?.value ? argv[++index] : undefined) });
    };
    const [long, short] = onlyText ? [] : [LONG.exec(arg), SHORT.exec(arg)];
    if (long) addOption(long[1]!, `--${long[1]}`, long[2]);
    else if (short) {
      // Switches may be run together, and the last flag may have its value attached: -cpm MODEL, -oFILE.
      for (let rest = short[1]!; rest;) {
        const letter = rest[0]!;
        const name = Object.keys(flags).find((key) => flags[key]!.short === letter) ?? letter;
        const attached = flags[name]?.value ? rest.slice(1) : "";
        addOption(name, `-${letter}`, attached || undefined);
        rest = attached ? "" : rest.slice(1);
      }
    } else if (arg === "--" && !onlyText) {
      onlyText = true;
      tokens.push({ kind: "terminator", index });
    } else tokens.push({ kind: "positional", index, value: arg });
  }
  return tokens;
}
