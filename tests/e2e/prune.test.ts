import { expect, test } from "bun:test";
import { call, say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";

async function session(box: Box, command = "true", cwd?: string) {
  box.script(call("bash", { command }), say("Done."));
  return (await box.run(["--mode=free", command], { cwd })).events[0].id;
}

const prune = (box: Box, ...args: string[]) => box.agent(["sessions", "prune", ...args]);
const remaining = async (box: Box) =>
  JSON.parse((await box.agent(["sessions", "--all", "--json"])).stdout).map(({ id }: any) => id);
const stored = (box: Box) => box.sh(`cd ${box.data} && find sessions snapshots output -type f`);

test("nothing goes without a clear selection", async () => {
  await using box = new Box();
  const id = await session(box);
  for (const args of [[], ["--all"], [""], [id, "nonsense"], [id, "--keep=0"], ["--keep=-1"], ["--older-than=x"]]) {
    expect((await prune(box, ...args)).code).toBe(2);
  }
  expect((await prune(box, "--keep=0", "--dry-run")).stdout).toContain("Would delete 1 session.");
  expect((await prune(box, "--older-than=1")).stdout).toBe("Deleted 0 sessions.\n");
  expect(await remaining(box)).toEqual([id]);
});

test("age and count choose within a project, unless --all is given", async () => {
  await using box = new Box({ "../other/a": "" });
  const [other] = [await session(box, "true", box.path("../other")), await session(box)];
  box.sh(`touch -t 202001010000 ${box.data}/sessions/*/*`);
  const recent = await session(box);
  await prune(box, "--older-than=30");
  expect(await remaining(box)).toEqual([recent, other]);
  await prune(box, "--all", "--keep=1");
  expect(await remaining(box)).toEqual([recent, other]);
  await prune(box, "--all", "--older-than=30");
  expect(await remaining(box)).toEqual([recent]);
});

test("snapshots that others need stay, and the last session takes everything with it", async () => {
  await using box = new Box({ "a.txt": "first\n" });
  const older = await session(box, "echo second > a.txt; seq 100000");
  box.script(call("delegate", { task: "Look." }), say("Seen."), call("bash", { command: "rm a.txt" }), say("Done."));
  await box.run(["--mode=free", "Go."]);
  expect(stored(box)).toMatch(/child[^]*snapshots[^]*output/);
  await prune(box, older.slice(0, 8));
  expect(stored(box)).not.toContain(older);
  await box.agent(["undo"]);
  expect(box.read("a.txt")).toBe("second\n");
  await prune(box, "--keep=0");
  expect(stored(box)).toBe("");
});

test("a session that is open stays", async () => {
  await using box = new Box();
  const id = await session(box);
  await box.open({ resume: id });
  expect(await prune(box, id)).toMatchObject({ code: 1, stderr: expect.stringContaining("open in another process") });
  expect(await remaining(box)).toEqual([id]);
});

test("a session in a subfolder takes the repository's snapshots with it", async () => {
  await using box = new Box({ "a.txt": "first\n", "sub/b.txt": "" });
  box.sh("git init -q");
  await session(box, "echo second > ../a.txt; seq 100000", box.path("sub"));
  await prune(box, "--all", "--keep=0");
  expect(stored(box)).toBe("");
});
