import { expect, test } from "bun:test";
import { COMMAND_TABLE } from "../../src/cli/command-table.ts";
import { Box } from "../support/box.ts";
import { lacking } from "../support/needs.ts";

/** Scripts that print what each shell would offer at the end of `line`. */
const ASK = {
  bash: (line: string) =>
    `. ./script; COMP_WORDS=(${line.replace(/ $/, " ''")}); COMP_CWORD=$((\${#COMP_WORDS[@]}-1)); _agent; printf '%s\\n' "\${COMPREPLY[@]}"`,
  zsh: (line: string) => `zmodload zsh/zpty; zpty z zsh -f
    zpty -w z 'autoload compinit; compinit -uD; . ./script; LISTMAX=999'
    zpty -w z 'ask() { zle list-choices; zle -R; print EN""D }; zle -N ask; bindkey "^I" ask; PS1=G""O'
    zpty -r z seen '*GO*'; zpty -nw z $'${line}\\t'; zpty -r z seen '*END*'; print -r -- "$seen"`,
  fish: (line: string) => `source script; complete -C '${line}'`,
};
const CASES = [
  ["agent ", "sessions", "prune"],
  ["agent -m a/b sessions ", "prune", "doctor"],
  ["agent config ", "paths", "doctor"],
  ["agent sessions prune --o", "--older-than", "--offset"],
  ["agent run --mode ", "guarded", "--allow"],
  ["agent completions ", "fish", "doctor"],
] as const;

for (const [shell, ask] of Object.entries(ASK)) {
  test.skipIf(lacking(shell, Bun.which(shell)))(`${shell} completes commands, flags and their values`, async () => {
    await using box = new Box();
    box.write("script", (await box.agent(["completions", shell])).stdout);
    for (const [line, wanted, unwanted] of CASES) {
      box.write("ask", ask(line));
      const offered = box.sh(`${shell} ask`);
      expect(offered).toContain(wanted);
      expect(offered).not.toContain(unwanted);
    }
  });
}

test.skipIf(lacking("mandoc", Bun.which("mandoc")))(
  "the man page is sound, and has every command and flag",
  async () => {
    await using box = new Box();
    box.write("agent.1", (await box.agent(["man"])).stdout);
    const shown = box.sh("mandoc -W error -T ascii -O width=300 agent.1").replace(/.\x08/g, "");
    for (const { name, flags = {} } of COMMAND_TABLE) {
      for (const text of [`agent ${name}`, ...Object.keys(flags).map((flag) => `--${flag}`)])
        expect(shown).toContain(text);
    }
  },
);
