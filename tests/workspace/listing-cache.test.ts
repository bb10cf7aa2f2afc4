import { expect, test } from "bun:test";
import { ListingCache } from "../../src/workspace/listing-cache.ts";
import { walk } from "../../src/workspace/walk.ts";
import { Box } from "../support/box.ts";

/** A walk of the box, whose every directory is kept already. */
async function warmed(box: Box) {
  const cache = new ListingCache();
  const surroundings: any = { cwd: box.project, dirs: { home: box.path("~"), config: box.path("~/c/a"), data: "/d" } };
  const listings = (everything = false) => [
    ...walk(box.project, surroundings, everything, cache.listerFor(box.project)),
  ];
  // Past the clock's tick, within which a change could hide.
  await Bun.sleep(30);
  for (let count = 0; count < 1001; count += listings().length);
  listings();
  return { listings, fresh: (everything = false) => [...walk(box.project, surroundings, everything)] };
}

test("an unchanged directory is listed once", async () => {
  await using box = new Box({ "a/x": "" });
  const { listings } = await warmed(box);
  expect(listings()[1]!.files).toBe(listings()[1]!.files);
});

test.each([
  "touch a/sub/new",
  "rm a/sub/x",
  "mv a/sub/x a/sub/y; touch -r b/sub a/sub",
  "mv a old; mv b a",
  "rm -r a",
  "echo x >>.gitignore",
  "mv .gitignore a",
  "mkdir b/.git",
])("a walk sees what has changed after %s", async (command) => {
  await using box = new Box({ "a/sub/x": "", "b/sub/other": "", ".gitignore": "other\n/sub/x\n" });
  const { listings, fresh } = await warmed(box);
  const before = listings();
  box.sh(command);
  expect(fresh()).not.toEqual(before);
  expect([listings(), listings(true), listings()]).toEqual([fresh(), fresh(true), fresh()]);
});
