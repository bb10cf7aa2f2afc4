import { expect, test } from "bun:test";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { Box } from "../support/box.ts";
import { Random } from "../support/random.ts";
import { judgeIn } from "./support.ts";

const READS = [
  "ls",
  "cat a",
  "echo hi",
  "true",
  "false",
  "wc -l a",
  "grep x a",
  "sort a",
  "sed -n 1p a",
  "x=a",
  "cat $x",
  "cd .",
];
/** Each makes the file `canary`, and does nothing else. */
const CANARIES = [
  "touch canary",
  "echo x > canary",
  ">canary",
  "echo x >&canary",
  "ls 2>>canary",
  "t\\ouch canary",
  "{touch,canary}",
  "sort -o canary a",
  "sort a --outp canary",
  "x=-ocanary; sort $x a",
  "uniq a canary",
  "sed -n 'w canary' a",
  "sed -e p -e 's/x/y/w canary' a",
  "awk '{print > \"canary\"}' a",
  "find . -name a -fprint canary",
  "x='b[$(touch canary)]'; echo $((x))",
  "x='b[$(touch canary)]'; echo ${PWD:x}",
  "test -v 'b[$(touch canary)]'",
  "printf -v 'b[$(touch canary)]' x",
];

const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/** Some of these run `a`, and some only quote it. */
const SHAPES: ((a: string, b: string) => string)[] = [
  ...["; ", " && ", " || ", " | ", " |& ", " & ", "\n", " # ", " \\\n", " \\; "].flatMap((joint) => [
    (a: string, b: string) => a + joint + b,
    (a: string, b: string) => b + joint + a,
  ]),
  ...[
    "( @ )",
    "{ @; }",
    "! @",
    "time @",
    "echo $( @ )",
    'echo "$( @ )"',
    "echo `@`",
    'echo "`@`"',
    "echo \\`@\\`",
    'echo "@"',
    "echo '@'",
    "echo $'@'",
    'echo $"$( @ )"',
    'echo "\\$( @ )"',
    "echo '$( @ )'",
    "echo \"'$( @ )'\"",
    "echo ${u:-$( @ )}",
    "echo \"${u:-'$( @ )'}\"",
    'echo "${PWD/x/$( @ )}"',
    "echo ${PWD#<( @ )}",
    "echo ${u:-<( @ )}",
    "echo {a,$( @ )}",
    "echo [$( @ )]",
    "echo a#$( @ )",
    "echo $(( $( @ ) + 1 ))",
    "echo $(( '$( @ )' ))",
    "echo $[ $( @ ) ]",
    "echo $(( @ ) )",
    "echo ${u[$( @ )]}",
    "y=$( @ )",
    "y=( $( @ ) )",
    "y=<( @ )",
    "LANG=$( @ ) true",
    "cat <( @ )",
    "true > >( @ )",
    "cat <<< $( @ )",
    "cat <<E\n$( @ )\nE\ntrue",
    "cat <<E\n'`@`'\nE\ntrue",
    "cat <<'E'\n$( @ )\nE\ntrue",
    "cat <<E\nE\\\n\n@\nE\ntrue",
    "cat <<-E\n\tE\n@\nE\ntrue",
    "bash <<'E'\n@\nE\ntrue",
    "[[ $( @ ) ]]",
    "[[ a == *$( @ )* ]]",
    "[[ a =~ ($( @ )) ]]",
    "[[ a == +($( @ )) ]]",
    "[[ -e <( @ ) ]]",
    "if @; then :; fi",
    "if false; then :; elif true; then @; fi",
    "for i in 1 2; do @; done",
    "while true; do @; break; done",
    "case a in a) @;; esac",
    "case a in $( @ )) ;; esac",
    "f() { @; }; f",
    "env @",
    "command @",
    "timeout 5 @",
    "echo | xargs @",
    "find . -name a -exec @ \\;",
  ].map((template) => (a: string) => template.replace("@", () => a)),
  (a) => `bash -c ${quote(a)}`,
  (a) => `sh -c ${quote(a)}`,
  (a) => `eval ${quote(a)}`,
  (a) => `echo ${quote(a)}`,
  (a) => `echo ${quote(a)} | sh`,
];

function generate(random: Random) {
  let command = random.pick(random.chance(0.85) ? CANARIES : READS);
  for (let depth = 1 + random.below(3); depth > 0; depth--) command = random.pick(SHAPES)(command, random.pick(READS));
  return command;
}

test("nothing that is judged read-only writes when it is really run", async () => {
  await using box = new Box({ a: "x\n" });
  const judge = judgeIn(box);
  const writes = (command: string) => {
    // Its output is read to the end, so whatever it left in the background has finished too.
    Bun.spawnSync(["bash", "-c", command], { cwd: box.project, env: box.env, timeout: 5000 });
    const made = readdirSync(box.project).filter((name) => name !== "a");
    for (const name of made) rmSync(box.path(name));
    return made.length > 0 || readFileSync(box.path("a"), "utf8") !== "x\n";
  };
  expect(CANARIES.filter((command) => !writes(command))).toEqual([]);

  const random = new Random(Number(process.env.SEED ?? 4));
  const everyShape = SHAPES.map((shape) => shape("touch canary", "true"));
  const commands = [
    ...everyShape,
    ...Array.from({ length: Number(process.env.CASES ?? 1500) }, () => generate(random)),
  ];
  const readOnly = [];
  for (const command of commands) if ((await judge(command, "free")).readOnly) readOnly.push(command);
  expect(readOnly.filter(writes)).toEqual([]);
  expect(readOnly.filter((command) => command.includes("canary")).length).toBeGreaterThan(100);
});
