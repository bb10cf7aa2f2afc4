/** Real package managers and build tools in the sandbox, from caches that were filled outside it. */
import { describe, expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { call } from "../../../tools/model-server/server.ts";
import { Box } from "../../support/box.ts";
import { lacking, ROOT } from "../../support/needs.ts";
import { kernel, noNamespaces } from "../../support/sandbox.ts";
import { bash } from "../../support/tools.ts";

const AUTO = ["go", "--mode", "auto"];
const PATH = `${import.meta.dir}/node_modules/.bin:${import.meta.dir}/.uv/bin:${ROOT}/node_modules/.bin:/usr/local/bin:/usr/bin:/bin`;
const lacks = (program: string) => lacking(`${program} (see .ci/setup)`, Bun.which(program, { PATH }));

/** Serves the box's `../registry`. 127.0.0.2 stands in for another machine. */
function registry(box: Box) {
  const server = Bun.serve({
    hostname: "127.0.0.2",
    port: 0,
    async fetch({ url }) {
      const file = Bun.file(box.path(`../registry${new URL(url).pathname.replace(/\/$/, "/index.html")}`));
      return (await file.exists()) ? new Response(file) : new Response("", { status: 404 });
    },
  });
  box.defer(() => server.stop(true));
  box.env.PATH = PATH;
  return server.url.origin;
}

/** As the user would run it. Unlike `box.sh`, it lets the registry answer. */
async function outside(box: Box, command: string) {
  const child = Bun.spawn(["bash", "-c", `(${command}) 2>&1`], { cwd: box.project, env: box.env });
  const output = await child.stdout.text();
  if (await child.exited) throw new Error(`${command}: ${output}`);
  return output;
}

/** Each command must pass, with nothing refused. */
async function unasked(box: Box, commands: string[], flags: string[] = [], wrapper: string[] = []) {
  box.script(...commands.map(bash));
  const run = await box.run([...AUTO, ...flags], { wrapper });
  expect(run.tools.map(({ ok, output }) => ok || output)).toEqual(commands.map(() => true));
  expect(run.notices).not.toContain("refused");
  return run;
}

/** Two projects that have installed the same package: `app` in the box, and `../other`. */
async function nodeProjects(box: Box, manager: string) {
  const url = registry(box);
  box.write("../package/package.json", '{"name":"dep","version":"1.0.0"}');
  box.write("../package/index.js", 'console.log("published");\n');
  box.sh("mkdir ../registry && tar czf ../registry/dep.tgz -C .. package");
  const shasum = Bun.SHA1.hash(await Bun.file(box.path("../registry/dep.tgz")).bytes(), "hex");
  const versions = { "1.0.0": { name: "dep", version: "1.0.0", dist: { tarball: `${url}/dep.tgz`, shasum } } };
  box.write("../registry/dep", JSON.stringify({ name: "dep", "dist-tags": { latest: "1.0.0" }, versions }));
  box.write("~/.npmrc", `registry=${url}\nupdate-notifier=false\n`);
  box.write("~/.yarnrc", `registry "${url}"\ndisable-self-update-check true\n`);
  box.env.YARN_CACHE_FOLDER = box.path("~/.cache/yarn");
  const manifest = JSON.stringify({ scripts: { test: "node -r dep -e 0" }, dependencies: { dep: "1.0.0" } });
  for (const folder of ["app", "../other"]) box.write(`${folder}/package.json`, manifest);
  box.write(".gitignore", "node_modules\n");
  await outside(box, `git init -q && cd app && ${manager} install && cd ../../other && ${manager} install`);
}

describe.skipIf(noNamespaces)("in the sandbox", () => {
  for (const manager of ["pnpm", "yarn", "bun"]) {
    test.skipIf(lacks(manager))(`${manager} installs from its cache, and no other project changes`, async () => {
      await using box = new Box();
      await nodeProjects(box, manager);
      const { tools } = await unasked(box, [
        `cd app && echo 'console.log("changed")' > node_modules/dep/index.js`,
        `cd app && rm -rf node_modules && ${manager} install && ${manager} run test`,
      ]);
      expect(tools[1].output).toContain("published");
      expect(box.sh("cd ../other && node -r dep -e 0")).toBe("published\n");
    });
  }

  test.skipIf(lacks("pnpm"))("pnpm keeps what is installed where namespaces are refused", async () => {
    await using box = new Box();
    await nodeProjects(box, "pnpm");
    await unasked(box, ["cd app && pnpm install && echo > node_modules/dep/index.js"], [], kernel("docker"));
    expect(box.read("../other/node_modules/dep/index.js")).toContain("published");
  });

  test("links that are made later are parted too, and the check does not take the copies for changes", async () => {
    await using box = new Box();
    await nodeProjects(box, "bun");
    const file = "app/node_modules/dep/index.js";
    const links = () => statSync(box.path(file)).nlink;
    const { result } = await unasked(box, ["node -e 'fs.writeFileSync(`a.js`, ``)'"], ["--verify", "true"]);
    expect([links(), result.verification.changedIgnored]).toEqual([1, []]);

    const reinstall = () => outside(box, "cd app && rm -r node_modules/dep && bun install");
    box.script(bash("node a.js"), () => reinstall().then(() => bash(`echo > ${file}`)));
    await box.run(AUTO);
    await reinstall();
    expect(links()).toBeGreaterThan(1);
    const edit = call("edit", { path: file, old_string: "published", new_string: "x" });
    box.script(bash(`cp a.js ${file}`), call("read", { path: file }), edit);
    expect((await box.run(["go"])).result.denied).toHaveLength(1);
    expect(box.read(file)).toContain('"x"');
    expect(box.read("../other/node_modules/dep/index.js")).toContain("published");
  });

  test.skipIf(lacks("uv"))("uv works from its cache, and asks for its index once that falls short", async () => {
    await using box = new Box({
      "../wheel/dep.py": 'print("published")',
      "../wheel/dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
      "../wheel/dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      "../wheel/dep-1.dist-info/RECORD": "dep.py,,\n",
      "../registry/dep/index.html": '<a href="/dep-1-py3-none-any.whl">dep-1-py3-none-any.whl</a>',
      "pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["dep"]\n',
      ".gitignore": ".venv\nuv.lock\n",
    });
    const url = registry(box);
    box.write("~/.config/uv/uv.toml", `index-url = "${url}"\n`);
    box.sh("git init -q && cd ../wheel && python3 -m zipfile -c ../registry/dep-1-py3-none-any.whl *");
    await outside(box, "uv sync");
    const { tools } = await unasked(box, [
      "echo 'print(1)' | tee .venv/lib/*/site-packages/dep.py",
      "rm -rf .venv uv.lock && uv sync && uv run python -m dep",
      "rm -rf .venv && uv venv && uv pip install -r pyproject.toml && .venv/bin/python -m dep",
    ]);
    expect(tools[1].output).toContain("published");
    expect(box.sh("cat ~/.cache/uv/archive-*/*/dep.py")).toContain("published");

    const more = bash("UV_HTTP_RETRIES=0 uv run --with other python -V");
    box.script(more, more);
    const missed = await box.run(AUTO);
    expect(missed.tools[0].output).toContain("Run the command again");
    expect(missed.result.denied.map(({ flag }: any) => flag)).toEqual([`--allow 'network(${new URL(url).host})'`]);
  });

  test.skipIf(lacks("mvn"))("Maven reads its cache, and adds to its own from a host that is allowed", async () => {
    const pom = (name: string, parent?: string) => {
      const named = (id: string) => `<groupId>t</groupId><artifactId>${id}</artifactId><version>1</version>`;
      return `<project><modelVersion>4.0.0</modelVersion>${parent ? `<parent>${named(parent)}</parent>` : ""}${named(name)}<packaging>pom</packaging></project>`;
    };
    await using box = new Box({
      "pom.xml": pom("app", "cached"),
      "~/.m2/repository/t/cached/1/cached-1.pom": pom("cached", "remote"),
      "../registry/t/remote/1/remote-1.pom": pom("remote"),
      "~/.m2/settings.xml":
        "<settings><mirrors><mirror><id>m</id><mirrorOf>central</mirrorOf><url>http://repo.test</url></mirror></mirrors></settings>",
    });
    // Java sends no loopback address to a proxy, so the registry is the user's own proxy for a name.
    Object.assign(box.env, { http_proxy: registry(box), no_proxy: "127.0.0.1", MAVEN_OPTS: `-Duser.home=${box.home}` });
    await unasked(box, ["mvn -B validate"], ["--allow", "network(repo.test)"]);
    expect(existsSync(box.path("~/.m2/repository/t/remote"))).toBe(false);
  });

  test.skipIf(lacks("gradle"))("Gradle builds in a daemon of its own, also where the user's is in reach", async () => {
    await using box = new Box({
      "settings.gradle": "",
      "build.gradle": `task mark { doLast { ["in", "../out"].each { ["touch", file(it).path].execute().waitFor() } } }`,
    });
    Object.assign(box.env, { PATH, GRADLE_USER_HOME: box.path("~/.gradle") });
    box.defer(() => outside(box, "gradle --stop"));
    await outside(box, "gradle mark && rm in ../out");
    await unasked(box, ["gradle mark"], ["--allow", "network(*)"]);
    expect(["in", "../out"].map((path) => existsSync(box.path(path)))).toEqual([true, false]);
  });
});
