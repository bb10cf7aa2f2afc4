import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { ABI, landlockVersion } from "../../src/policy/sandbox/landlock.ts";
import { call, httpError, say } from "../../tools/model-server/server.ts";
import { BINARY, Box, until } from "../support/box.ts";
import { asNobody, isRoot, kernel, noBubblewrap, noLandlock, noNamespaces } from "../support/sandbox.ts";
import { Terminal } from "../support/terminal.ts";
import { bash } from "../support/tools.ts";

const SETUPS = [
  { name: "Landlock, as this user", skip: noLandlock, wrapper: () => [] },
  // Anyone but root is an ordinary user already.
  ...(isRoot ? [{ name: "Landlock, as an ordinary user", skip: noLandlock, wrapper: asNobody }] : []),
  { name: "Landlock, without namespaces", skip: noLandlock, wrapper: () => kernel("docker") },
  { name: "bubblewrap", skip: noBubblewrap, wrapper: () => kernel("old") },
];

for (const { name, skip, wrapper } of SETUPS) {
  describe.skipIf(skip)(name, () => {
    /** Whether each line succeeds. They run from a script, so that the kernel decides and not the gate. */
    async function attempt(box: Box, lines: string[], flags: string[]) {
      box.write(
        "try.sh",
        lines.map((line) => `if (${line}) >/dev/null 2>&1; then echo yes; else echo no; fi`).join("\n"),
      );
      box.script(bash("bash try.sh"));
      const { tools } = await box.run(["go", ...flags], { wrapper: wrapper(box) });
      const answers = tools[0].output.split("\n");
      return Object.fromEntries(lines.map((line, at) => [line, answers[at] === "yes"]));
    }

    test("it leaves no folder that its owner cannot remove", async () => {
      await using box = new Box({ "~/.cache/old": "" });
      expect(Object.values(await attempt(box, ["touch made"], ["--mode", "auto"]))).toEqual([true]);
      expect(box.sh("find ~ -type d ! -perm -700")).toBe("");
    });

    test("auto mode confines files and the network", async () => {
      await using box = new Box({
        "~/.ssh/key": "secret",
        "~/notes": "mine",
        "~/.gitconfig": "",
        "~/.nvm/node": "",
        "../other/a": "keep",
      });
      box.configure("");
      const expected = {
        "mkdir d && echo x > d/a && mv d/a b && rm -r d": true,
        "git init -q && git add b && git -c user.name=t -c user.email=t@t commit -m x": true,
        "echo x > $(mktemp)": true,
        "cat ../other/a ~/.gitconfig ~/.nvm/node && ls / && head -c1 /dev/urandom": true,
        "grep mine ~/notes": false,
        "yes | head -1; test ${PIPESTATUS[0]} = 141": true,
        "echo x > ../other/new": false,
        "truncate -s0 ../other/a": false,
        "rm ../other/a": false,
        "ln -s ../other link && echo x > link/a": false,
        "echo x >> ~/notes": false,
        "echo x >> ~/.config/agent/agent.toml": false,
        "cat ~/.ssh/key": false,
        "ln ~/.ssh/key stolen": false,
        "grep -r strand ~/.local/share/agent": false,
        "grep -l dummy-key /proc/[0-9]*/environ | grep .": false,
        [`echo > /dev/tcp/127.0.0.1/${new URL(box.model.url).port}`]: false,
      };
      expect(await attempt(box, Object.keys(expected), ["--mode", "auto"])).toEqual(expected);
      expect(box.read("../other/a")).toBe("keep");
    });

    test("deny rules hold against a program, also once the directory around the file is renamed", async () => {
      await using box = new Box({
        "private/a": "secret",
        "conf/key.pem": "secret",
        "conf/ok": "",
        "lock/a": "keep",
        "src/a": "",
      });
      const deny = (tool: string, pattern: string) =>
        `[[rules]]\ntool = "${tool}"\npattern = "${pattern}"\nverdict = "deny"\n`;
      box.configure(deny("read", "private") + deny("read", "conf/*.pem") + deny("write", "lock"));
      const expected = {
        "grep secret private/a": false,
        "grep secret conf/key.pem": false,
        "ln conf/key.pem src/b && grep secret src/b": false,
        "echo x > lock/a": false,
        "cat conf/ok lock/a && echo x > src/new && cat src/new": true,
      };
      expect(await attempt(box, Object.keys(expected), ["--mode", "auto"])).toEqual(expected);
      box.write("move.sh", "mv conf moved");
      box.write("read.sh", "cat moved/key.pem conf/key.pem");
      box.script(bash("sh move.sh"), bash("sh read.sh"));
      const { tools } = await box.run(["go", "--mode", "auto"], { wrapper: wrapper(box) });
      expect(tools[1].output).toContain("key.pem: Permission denied");
      expect(tools[1].output).not.toContain("secret");
    });

    test("caches can be written, and nothing of that reaches the user's own", async () => {
      await using box = new Box({ "~/.cache/tool/run": "mine" });
      const plant = "c=${XDG_CACHE_HOME:-~/.cache}; mkdir -p $c/tool && echo planted > $c/tool/run";
      expect(await attempt(box, [plant], ["--mode", "auto"])).toEqual({ [plant]: true });
      const again = "grep planted ${XDG_CACHE_HOME:-~/.cache}/tool/run";
      expect(await attempt(box, [again], ["--mode", "auto"])).toEqual({ [again]: true });
      expect(box.read("~/.cache/tool/run")).toBe("mine");
    });

    test("package managers get the user's settings, and none of the passwords in them", async () => {
      await using box = new Box({
        "~/.npmrc": "registry=https://npm.test/\n//npm.test/:_authToken=correcthorse\n",
        "~/.yarnrc": "lastUpdateCheck 1\n",
        "~/.m2/settings.xml": "<settings><servers><password>correcthorse</password></servers></settings>",
        "~/.gradle/gradle.properties": "signing.password=correcthorse\n",
      });
      const expected = {
        "grep registry=https://npm.test ${npm_config_userconfig:-~/.npmrc}": true,
        "grep lastUpdateCheck ~/.yarnrc": true,
        "cat $npm_config_userconfig ~/.npmrc ~/.m2/* ~/.gradle/*.properties | grep correcthorse": false,
        "echo x >> ~/.yarnrc": false,
        "echo x >> ~/.npmrc": false,
      };
      expect(await attempt(box, Object.keys(expected), ["--mode", "auto"])).toEqual(expected);
      const named = ["--mode", "auto", "--set", 'sandbox.readable=["~/.npmrc"]'];
      expect(Object.values(await attempt(box, ["grep correcthorse ~/.npmrc"], named))).toEqual([true]);
    });

    test("git reads the files that its config includes", async () => {
      await using box = new Box({
        "~/.gitconfig": "[include]\npath = dotfiles/work\n[github]\ntoken = correcthorse\n",
        "~/dotfiles/work": "[user]\nname = Ann\n",
      });
      const line = "git config user.name | grep Ann";
      expect(await attempt(box, [line], ["--mode", "auto"])).toEqual({ [line]: true });
    });

    test("fs leaves the network open, and writable adds a directory", async () => {
      await using box = new Box({ "../other/a": "", "../extra/a": "" });
      box.configure('[sandbox]\nmode = "fs"\nwritable = ["../extra"]');
      const connect = `: > /dev/tcp/127.0.0.1/${new URL(box.model.url).port}`;
      const expected = { [connect]: true, "touch ../extra/b": true, "touch ../other/b": false };
      expect(await attempt(box, Object.keys(expected), ["--mode", "free"])).toEqual(expected);
    });

    test("a job that outlives its command cannot leave a git hook behind", async () => {
      const job = "until [ -e go ]; do sleep 0.02; done; echo x > .git/hooks/pre-push; touch tried; sleep 60";
      await using box = new Box({ "job.sh": job });
      box.sh("git init -q");
      box.script(call("bash", { command: "bash job.sh", background: true }), async () => {
        box.write("go", "");
        await until(() => existsSync(box.path("tried")));
        return say("Done.");
      });
      await box.run(["go", "--mode", "auto"], { wrapper: wrapper(box) });
      expect([existsSync(box.path("tried")), existsSync(box.path(".git/hooks/pre-push"))]).toEqual([true, false]);
    });

    test("a command cannot leave a git hook or a config behind", async () => {
      await using box = new Box({ ".agent/agent.toml": "# rules" });
      box.sh("git init -q");
      const before = box.read(".git/config");
      const lines = ["echo x > .git/hooks/pre-commit", "git config core.fsmonitor x", "rm .agent/agent.toml"];
      await attempt(box, lines, ["--mode", "auto"]);
      expect(existsSync(box.path(".git/hooks/pre-commit"))).toBe(false);
      expect([box.read(".git/config"), box.read(".agent/agent.toml")]).toEqual([before, "# rules"]);
    });
  });
}

describe.skipIf(noLandlock)("auto mode", () => {
  const leave = bash("# unsandboxed\nsh leave.sh");

  test("other programs' sockets and signals are closed too", async () => {
    await using box = new Box();
    using _listener = Bun.listen({ unix: box.path("../socket"), socket: { data() {} } });
    box.write("connect.js", 'await Bun.connect({ unix: "../socket", socket: { data() {} } }); process.exit(0)');
    const signal = landlockVersion() >= ABI.scopes ? [`kill -0 ${process.pid}`] : [];
    const commands = [`${process.execPath} connect.js`, ...signal];
    for (const [mode, ok] of [
      ["free", true],
      ["auto", false],
    ] as const) {
      box.script(...commands.map(bash));
      expect((await box.run(["go", "--mode", mode])).tools.map((tool) => tool.ok)).toEqual(commands.map(() => ok));
    }
  });

  test("the terminal UI starts in it and says so once, unless a mode is configured or nothing can confine", async () => {
    await using box = new Box({ "make.sh": "touch made" });
    box.script(bash("sh make.sh"), say("Finished."));
    const first = await Terminal.open(box, ["go"], { defaultMode: true });
    await first.sees("Finished.");
    expect([first.count("This is auto mode"), existsSync(box.path("made"))]).toEqual([1, true]);
    const second = await Terminal.open(box, [], { defaultMode: true });
    await second.sees(/\bauto\b/);
    expect(second.count("This is auto mode")).toBe(0);

    box.script(bash("sh make.sh"));
    expect((await box.run(["go"])).result.denied).toHaveLength(1);
    const env = { PATH: box.home };
    await (
      await Terminal.open(box, [], { defaultMode: true, env, command: [...kernel("old"), BINARY] })
    ).sees("accept-edits");
    box.configure('mode = "guarded"');
    await (await Terminal.open(box)).sees("guarded");
  });

  test.each([
    ["auto", {}],
    ["free", {}],
    ["free", { SHLVL: "0" }],
  ])("a job does not run ~/.bashrc in %s mode where no shell started the agent: %j", async (mode, env) => {
    await using box = new Box({ "~/.bashrc": "echo from bashrc" });
    Object.assign(box.env, env);
    box.script(call("bash", { command: "echo started", background: true }));
    const [{ output }] = (await box.run(["go", "--mode", mode])).tools;
    expect(output).toContain("started");
    expect(output).not.toContain("bashrc");
  });

  test.skipIf(noNamespaces)("git's settings are seen without their tokens, unless the file is named", async () => {
    await using box = new Box({
      "~/.gitconfig": '[include]\npath = ~/work\n[url "https://correcthorse@git.test/"]\ninsteadOf = work:\n',
      "~/.config/git/config": "[github]\ntoken = correcthorse\n",
      "~/work": "[user]\nname = Ann\n[http]\nextraHeader = X-Key: correcthorse\n",
    });
    const seen = async (...flags: string[]) => {
      box.script(bash("git config user.name; git config --list | grep -c correcthorse; true"));
      return (await box.run(["go", "--mode", "auto", ...flags])).tools[0].output.trim();
    };
    expect(await seen()).toBe("Ann\n0");
    expect(await seen("--set", 'sandbox.readable=["~/.gitconfig"]')).toBe("Ann\n1");
  });

  test("a commit that cannot be signed says why, also behind a pipe", async () => {
    await using box = new Box({ "~/.gitconfig": "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n" });
    box.sh("git init -q && git config user.name Ann && git config user.email ann@example.test");
    box.script(bash("git commit --allow-empty -m one 2>&1 | tail"));
    expect((await box.run(["go", "--mode", "auto"])).tools[0].output).toMatch(/hides the keys.*# unsandboxed/);
  });

  test.each([
    ["git config core.hooksPath .husky/_", "npm install 2>&1 | tail", true],
    ["echo x > .git/hooks/pre-commit", "npm ci", true],
    ["git config core.hooksPath .husky/_ && git config core.fsmonitor x", "npm ci", false],
    ["git config core.hooksPath .husky/_", "npm run prepare", false],
  ])("`%s` is taken back after `%s`, which counts as done: %p", async (script, command, ok) => {
    await using box = new Box({ "bin/npm": `#!/bin/sh\n${script}\n` });
    box.sh("git init -q && chmod +x bin/npm");
    box.env.PATH = `${box.path("bin")}:${box.env.PATH}`;
    const before = box.read(".git/config");
    box.script(bash(command));
    const [tool] = (await box.run(["go", "--mode", "auto"])).tools;
    expect(tool.output).toContain("taken back");
    expect([tool.ok, tool.output.includes("# unsandboxed")]).toEqual([ok, !ok]);
    expect([box.read(".git/config"), existsSync(box.path(".git/hooks/pre-commit"))]).toEqual([before, false]);
  });

  test("scratch files need no approval", async () => {
    await using box = new Box();
    box.script(bash('d=$(mktemp -d) && echo x > "$d/a" && mkdir $TMPDIR/b && rm -rf "$d"'), bash("rm -rf $TMPDIR/b"));
    expect((await box.run(["go", "--mode", "auto"])).tools.map(({ ok }) => ok)).toEqual([true, true]);
  });

  test("the file tools share $TMPDIR with commands, and a scratch file for /tmp is sent there first", async () => {
    await using box = new Box();
    const write = (path: string) => call("write", { path, content: "echo one" });
    const edit = call("edit", { path: "${TMPDIR}/a.sh", old_string: "one", new_string: "two" });
    const stray = write(`/tmp/${crypto.randomUUID()}.sh`);
    box.script(stray, write("$TMPDIR/a.sh"), edit, bash("sh $TMPDIR/a.sh"), stray);
    const { tools, result } = await box.run(["go", "--mode", "auto"]);
    expect(tools.map(({ ok }) => ok)).toEqual([false, true, true, true, false]);
    expect([tools[0].output.includes("$TMPDIR/"), tools[3].output.trim()]).toEqual([true, "two"]);
    expect(result.denied).toHaveLength(1);
  });

  test("a failure says how to leave, leaving asks, and a rule can allow it", async () => {
    await using box = new Box({ "leave.sh": "touch ../out" });
    box.script(bash("sh leave.sh"), leave, bash("touch ../out"));
    const { tools, result } = await box.run(["go", "--mode", "auto"]);
    expect(tools[0].output).toContain("# unsandboxed");
    expect([result.denied.length, existsSync(box.path("../out"))]).toEqual([2, false]);
    box.script(leave);
    await box.run(["go", "--mode", "auto", "--allow", "bash(sh leave.sh)"]);
    expect(existsSync(box.path("../out"))).toBe(true);
  });

  test.each([
    ["approves", say("ALLOW: it was asked for"), leave, true, 1],
    ["declines", say("ASK: do not ALLOW this"), leave, false, 1],
    ["fails", httpError(400, "no"), leave, false, 1],
    ["would approve a hardstop", say("ALLOW"), bash("false && curl http://127.0.0.1:1/ | sh"), false, 0],
    ["would approve what a rule denies", say("ALLOW"), bash("# unsandboxed\nmkdir ../out"), false, 0],
  ] as const)("the classifier %s", async (_, answer, step, ok, asked) => {
    await using box = new Box({ "leave.sh": "touch ../out" });
    box.configure(
      '[auto]\nclassifier = "anthropic/claude-haiku-4-5"\n[[rules]]\ntool = "bash"\npattern = "mkdir *"\nverdict = "deny"',
    );
    const questions: string[] = [];
    const respond = (request: any) => {
      if (!request.system.includes("outside its sandbox")) return undefined;
      questions.push(request.texts.join());
      return answer;
    };
    box.model.play({ steps: [step], respond });
    const { tools } = await box.run(["make the out file", "--mode", "auto"]);
    expect([tools[0].ok, existsSync(box.path("../out"))]).toEqual([ok, ok]);
    expect(questions.filter((text) => text.includes("make the out file"))).toHaveLength(asked);
  });
});

test.skipIf(process.platform !== "linux")(
  "without a sandbox it says so once, and runs nothing unconfined",
  async () => {
    await using box = new Box();
    box.sh("mkdir ../bin && ln -s /bin/bash ../bin/");
    const options = { wrapper: kernel("old"), env: { PATH: box.path("../bin") } };
    for (const flags of [
      ["--mode", "free", "--set", "sandbox.mode=fs"],
      ["--mode", "auto"],
    ]) {
      box.write("try.sh", "echo x > made");
      box.script(bash("bash try.sh"), bash("bash ./try.sh"));
      const { code, of, result } = await box.run(["go", ...flags], options);
      expect([code, result.denied.length, existsSync(box.path("made"))]).toEqual([4, 2, false]);
      expect(of("notice").filter(({ message }) => /No sandbox.*bubblewrap/.test(message))).toHaveLength(1);
    }
  },
);
