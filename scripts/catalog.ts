/** Writes `src/models/catalog.txt` from a copy of https://models.dev/api.json: `bun scripts/catalog.ts FILE`. */
import { compileCatalog } from "../src/models/catalog-format.ts";

const [source] = Bun.argv.slice(2);
if (!source) throw new Error("Usage: bun scripts/catalog.ts FILE");
await Bun.write(`${import.meta.dir}/../src/models/catalog.txt`, compileCatalog(await Bun.file(source).text()));
