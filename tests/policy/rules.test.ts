import { expect, test } from "bun:test";
import { Box } from "../support/box.ts";
import { judgeIn, settingsIn } from "./support.ts";

const rule = (tool: string, pattern: string, verdict: string) =>
  `[[rules]]\ntool = "${tool}"\npattern = "${pattern}"\nverdict = "${verdict}"\n`;

async function verdicts(judge: ReturnType<typeof judgeIn>, expected: Record<string, string>, mode?: any) {
  const got = await Promise.all(
    Object.keys(expected).map(async (command) => [command, (await judge(command, mode)).verdict]),
  );
  expect(Object.fromEntries(got)).toEqual(expected);
}

test("an allow rule covers its command and nothing that rides along", async () => {
  await using box = new Box();
  await verdicts(judgeIn(box, { allow: ["bash(npm test*)", "Bash(cargo *)", "bash(go test:*)", "bash(cp *)"] }), {
    "npm test -- -t 'a b' 2>&1 | tail -5": "allow",
    "CI=1 timeout 60 npm test > log.txt": "allow",
    "cargo; go test ./...": "allow",
    "cp a b": "allow",
    "npm test $(make)": "ask",
    "npm test > ../log.txt": "ask",
    "sudo npm test": "ask",
    "NODE_OPTIONS=--require=./x npm test": "ask",
    "./npm test": "ask",
    "cp a ../b": "ask",
    "cp a .git/hooks/pre-commit": "ask",
  });
});

test("a deny rule sees through wrappers and spellings, in free mode too", async () => {
  await using box = new Box();
  box.configure(rule("bash", "git push*", "DENY") + rule("write", "*.lock", "deny") + rule("bash", "* | sh", "deny"));
  const denied = ["git -C . push", "/usr/bin/git 'push'", "A=1 sudo git push", "sh -c 'git push'", "c=push; git $c"];
  const expected = Object.fromEntries(
    [...denied, "echo x > a/b.lock", "rm x.lock", "ls | sh"].map((command) => [command, "deny"]),
  );
  await verdicts(judgeIn(box, { allow: ["bash"] }), { ...expected, "echo git push": "allow" }, "free");
  await verdicts(judgeIn(box), { "$(echo git) status": "ask" }, "free");
});

test("the first match in a file wins, and the strictest among files", async () => {
  await using box = new Box({
    ".agent/agent.toml":
      rule("bash", "make *", "allow") + rule("bash", "npm publish*", "ask") + rule("bash", "npm rm*", "deny"),
  });
  box.configure(rule("bash", "make test", "allow") + rule("bash", "make *", "deny") + rule("bash", "npm *", "allow"));
  const expected = {
    "make test": "allow",
    "make all": "deny",
    "npm ci": "allow",
    "npm publish": "ask",
    "npm rm x": "deny",
  };
  for (const trusted of [false, true]) await verdicts(judgeIn(box, {}, trusted), expected);
  await verdicts(judgeIn(box, { allow: ["bash(npm publish)", "bash(npm rm x)"] }), {
    "npm publish": "allow",
    "npm rm x": "deny",
  });
});

test("in plan mode a rule can vouch for a command, but not for a change", async () => {
  await using box = new Box();
  const judge = judgeIn(box, { allow: ["bash(npm test)", "bash(git *)", "write"] });
  await verdicts(judge, { "npm test": "allow", "git commit -m x": "deny", "echo x > a": "deny" }, "plan");
});

test("a protected place opens only to a rule that names it", async () => {
  await using box = new Box({ ".env": "" });
  const commands = ["echo x > .git/config", "echo x > ../out/a", "cat .env"];
  const all = (verdict: string) => Object.fromEntries(commands.map((command) => [command, verdict]));
  await verdicts(judgeIn(box, { allow: ["write", "read", "bash"] }), all("ask"));
  await verdicts(judgeIn(box, { allow: ["write(.git/*)", `write(${box.root}/out/*)`, "read(.env)"] }), all("allow"));
});

test("an untrusted project can only tighten", async () => {
  const loose =
    'mode = "free"\nallow = ["bash"]\n[limits]\nsteps = 99\ncost = 1\n[sandbox]\nmode = "off"\nwritable = ["/"]';
  await using box = new Box({ ".agent/agent.toml": loose });
  box.configure('[limits]\nsteps = 5\n[sandbox]\nmode = "fs"\n[tools]\ndisabled = ["a"]');
  const sandbox = { mode: "fs", writable: [] };
  expect(settingsIn(box).config).toMatchObject({
    mode: "accept-edits",
    allow: [],
    limits: { steps: 5, cost: 1 },
    sandbox,
  });
  box.write(".agent/agent.toml", 'mode = "Plan"\n[sandbox]\nmode = "strict"\n[tools]\ndisabled = ["b"]');
  expect(settingsIn(box).config).toMatchObject({
    mode: "plan",
    sandbox: { mode: "strict" },
    tools: { disabled: ["b", "a"] },
  });
});

test("a .git that is empty, or in a shared directory, does not take the project over", async () => {
  await using box = new Box({ ".agent/agent.toml": 'mode = "plan"' });
  for (const scene of ["mkdir ../.git", "touch ../.git/HEAD && chmod 1777 .."]) {
    box.sh(scene);
    expect(settingsIn(box)).toMatchObject({ root: box.project, config: { mode: "plan" } });
  }
});
