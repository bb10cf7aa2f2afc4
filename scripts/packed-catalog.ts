/** Compresses the embedded catalog one provider at a time, so that a start unpacks only the one that it uses. */
import type { BunPlugin } from "bun";
import { Catalog, PACKED } from "../src/models/catalog.ts";

/** These are also looked up for every reseller of their models. */
const PLAIN = ["anthropic", "google", "openai"];

export function packCatalog(text: string): string {
  const [header, ...rows] = text.slice(0, text.indexOf("\n\n")).split("\n");
  let index = `${header}\n`;
  let models = "\n";
  for (const [row, { name, lines }] of new Catalog(text).providers().entries()) {
    const packed = PLAIN.includes(name)
      ? lines
      : PACKED + Bun.zstdCompressSync(lines, { level: 19 }).toString("latin1");
    index += `${[...rows[row]!.split("\t").slice(0, -2), models.length, packed.length].join("\t")}\n`;
    models += packed;
  }
  return index + models;
}

export const packedCatalog: BunPlugin = {
  name: "packed-catalog",
  setup(build) {
    build.onLoad({ filter: /[\\/]models[\\/]catalog\.txt$/ }, async ({ path }) => ({
      contents: `export default ${JSON.stringify(packCatalog(await Bun.file(path).text()))};`,
      loader: "js",
    }));
  },
};
