/** What others wrote that is inside the binary, as notices and as a CycloneDX bill of materials. */
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import manifest from "../../package.json";
import { ENTRIES, ROOT } from "../build.ts";
import { bundlerPlugins } from "../bundler-plugins.ts";

interface Component {
  name: string;
  version?: string;
  license: string;
  notice: string;
}

const read = (...path: string[]): string => readFileSync(resolve(ROOT, ...path), "utf8");

function npmComponent(folder: string): Component {
  const { name, version, license } = JSON.parse(read(folder, "package.json")) as Component;
  const files = readdirSync(folder).filter((file) => /^(?:licen[cs]e|notice|copying)/i.test(file));
  const notice = files.map((file) => read(folder, file)).join("\n") || "The package holds no licence text.";
  return { name, version, license, notice };
}

/** The packages are those whose code the bundler really takes. */
export async function components(): Promise<Component[]> {
  const entrypoints = ENTRIES.map((entry) => join(ROOT, "src", entry));
  const { metafile } = await Bun.build({ entrypoints, target: "bun", plugins: bundlerPlugins, metafile: true });
  const folders = Object.keys(metafile!.inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  const runtime = read("node_modules/bun-types/docs/project/license.mdx").replace(/^---[^]*?---/, "");
  return [
    { name: "bun", version: manifest.devDependencies.bun, license: "MIT AND LGPL-2.0-or-later", notice: runtime },
    { name: "models.dev", license: "MIT", notice: read("src/models/catalog.LICENSE") },
    ...[...new Set(folders)].sort().map((folder) => npmComponent(resolve(folder))),
  ];
}

export function notices(all: Component[]): string {
  const sections = all.map(({ name, version = "", license, notice }) =>
    [`${name} ${version}`.trim(), license, "=".repeat(72), notice.trim()].join("\n"),
  );
  return `agent contains the following works.\n\n${sections.join("\n\n\n")}\n`;
}

export function billOfMaterials(all: Component[]): string {
  const describe = ({ name, version, license }: Omit<Component, "notice">) => ({
    type: version ? "library" : "data",
    name,
    version,
    purl: version && `pkg:npm/${name.replace("@", "%40")}@${version}`,
    licenses: [{ expression: license }],
  });
  const metadata = { component: { ...describe(manifest), type: "application", purl: undefined } };
  const bill = { bomFormat: "CycloneDX", specVersion: "1.6", version: 1, metadata, components: all.map(describe) };
  return `${JSON.stringify(bill, null, 2)}\n`;
}
