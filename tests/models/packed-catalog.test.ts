import { expect, test } from "bun:test";
import { packCatalog } from "../../scripts/packed-catalog.ts";
import { Catalog } from "../../src/models/catalog.ts";
import TEXT from "../../src/models/catalog.txt" with { type: "text" };

test("the catalog that the build packs is smaller, and lists the same", () => {
  const listed = (text: string) => new Catalog(text).providers().map((provider) => ({ ...provider }));
  const packed = packCatalog(TEXT);
  expect(packed.length).toBeLessThan(TEXT.length / 2);
  expect(listed(packed)).toEqual(listed(TEXT));
});
