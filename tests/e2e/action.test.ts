/** The GitHub Action, called as a runner calls it. */
import { expect, test } from "bun:test";
import { call, say } from "../../tools/model-server/server.ts";
import { BINARY, Box } from "../support/box.ts";
import { ROOT } from "../support/needs.ts";

const ACTION: any = Bun.YAML.parse(await Bun.file(`${ROOT}/action.yml`).text());
const HOSTILE =
  "hi\n::error::forged\r::add-mask::x\n ##[error]forged\nEOF\nstatus=forged\n```\n![](http://example.com/x)";

function checkout() {
  const box = new Box({ "a.txt": "one\n" });
  box.write("../release/agent-1/agent", `#!/bin/sh\nexec ${BINARY} "$@"\n`, 0o755);
  box.sh("git init -qb main && git add . && git commit -qm first");
  box.sh("cd ../release && tar -cf agent-1.tar agent-1");
  box.write("../release/SHA256SUMS", `${Bun.SHA256.hash(box.read("../release/agent-1.tar"), "hex")}  agent-1.tar\n`);
  return box;
}

async function step(box: Box, given: Record<string, string>) {
  const inputs = Object.entries<any>(ACTION.inputs).map(([name, input]) => [
    `INPUT_${name.toUpperCase()}`,
    { archive: box.path("../release/agent-1.tar"), ...given }[name] ?? input.default ?? "",
  ]);
  const files = { GITHUB_OUTPUT: box.path("../output"), GITHUB_STEP_SUMMARY: box.path("../summary") };
  for (const file of Object.values(files)) box.write(file, "");
  const env = { ...box.env, ...Object.fromEntries(inputs), ...files, RUNNER_TEMP: box.root };
  const child = Bun.spawn([Bun.which("node")!, `${ROOT}/${ACTION.runs.main}`], { cwd: box.project, env });
  const log = await child.stdout.text();
  const pairs = box.read("../output").matchAll(/^([\w-]+)<<(.+)\n([^]*?)\n\2$/gm);
  const outputs = Object.fromEntries([...pairs].map(([, name, , value]) => [name, value]));
  expect(Object.keys(ACTION.outputs)).toEqual(expect.arrayContaining(Object.keys(outputs)));
  const obeyed = log.replace(/^::stop-commands::(.+)\n[^]*?^::\1::\n/gm, "");
  return { code: await child.exited, log, obeyed, outputs, summary: box.read("../summary") };
}

test("a run gives outputs, a summary and a patch, and no text becomes a command", async () => {
  await using box = checkout();
  box.write("earlier.txt", "from an earlier step\n");
  const command = `echo "[$GITHUB_OUTPUT]" > new.txt; printf '\\0' > a.txt; echo ::error::forged`;
  box.script(call("bash", { command }), say(HOSTILE));
  const prompt = '--help $(touch expanded) "; touch expanded';
  const { code, obeyed, outputs, summary } = await step(box, { prompt, mode: "free", args: "--max-steps=5\r\n\n" });
  expect({ code, obeyed }).toEqual({ code: 0, obeyed: "" });
  expect(outputs).toMatchObject({ status: "done", text: HOSTILE, "exit-code": "0" });
  expect(box.bodies()[0].messages[0].content[0].text).toContain(prompt);
  expect(summary.split(/[\r\n]/).filter((line) => /^\S/.test(line))).toEqual(["## agent: done", "### Changes"]);
  box.sh(`git stash -uq && git apply ${outputs.patch}`);
  expect(box.sh("git status --short; cat new.txt")).toBe(" M a.txt\n?? new.txt\n[]\n");
});

test("a denial fails the step, with an annotation on one line", async () => {
  await using box = checkout();
  box.script(call("bash", { command: "make 'a\n::error::forged'" }), say("Denied."));
  const { code, obeyed, outputs } = await step(box, { prompt: "Go." });
  expect([code, outputs.status, outputs.patch]).toEqual([4, "blocked", undefined]);
  expect(obeyed).toMatch(/^::warning::.*--allow.*\n::error::.*\n$/);
});

test("an archive with the wrong checksum is never run", async () => {
  await using box = checkout();
  expect((await step(box, { prompt: "Go.", sha256: "0".repeat(64) })).obeyed).toStartWith("::error::The checksum");
  box.sh("echo >> ../release/agent-1.tar");
  expect(await step(box, { prompt: "Go." })).toMatchObject({ code: 2, obeyed: expect.stringContaining("checksum") });
  expect(box.model.requests()).toEqual([]);
});

test("a review annotates the change, and gives its decision and reports", async () => {
  await using box = checkout();
  box.sh("git checkout -qb change && echo 'deleteEverything(input)' >> a.txt && git commit -qam second");
  const finding = {
    title: `Deletes all ${HOSTILE}`,
    severity: "critical",
    category: "correctness",
    file: "a.txt",
    line: 2,
    evidence: "deleteEverything(input)",
    recommendation: "Check the input before deleting anything.",
    confidence: "high",
  };
  box.model.play({
    steps: [],
    respond: () => say(JSON.stringify({ summary: "Bad.", findings: [finding], tests: [] })),
  });
  const { code, obeyed, outputs, summary } = await step(box, { command: "review", base: "main" });
  expect([code, outputs.decision]).toEqual([4, "block"]);
  expect(obeyed).toMatch(/^::error file=a\.txt,line=2/m);
  expect(obeyed).not.toMatch(/^\s*(?:::error::forged|::add-mask|##\[)/m);
  expect(JSON.parse(box.read(outputs.sarif)).version).toBe("2.1.0");
  expect(summary).toContain("Deletes all");
});
