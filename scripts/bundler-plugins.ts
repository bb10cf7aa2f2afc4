import type { BunPlugin } from "bun";

/**
 * What marked-terminal imports for code, tables, emoji, links and images, with the names that it takes from each.
 * The terminal UI draws the first two itself and turns the others off, so all are replaced by empty modules.
 */
const UNUSED_IMPORTS: Record<string, string> = {
  "cli-table3": "export default class {}",
  emphasize: "export const all = {}; export const createEmphasize = () => ({});",
  "image-dimensions": "export const imageDimensionsFromData = () => undefined;",
  "node-emoji": "export const get = () => undefined;",
  "supports-hyperlinks": "export default {};",
  "supports-terminal-graphics": "export const createSupportsTerminalGraphics = () => ({});",
  "terminal-image": "export default {};",
};

const slimMarkedTerminal: BunPlugin = {
  name: "slim-marked-terminal",
  setup(build) {
    const namespace = "unused";
    const filter = new RegExp(`^(?:${Object.keys(UNUSED_IMPORTS).join("|")})$`);
    build.onResolve({ filter }, ({ path, importer }) =>
      importer.includes("marked-terminal") ? { path, namespace } : undefined,
    );
    build.onLoad({ filter, namespace }, ({ path }) => ({ contents: UNUSED_IMPORTS[path]!, loader: "js" }));
  },
};

/** picocolors looks at `process.stdout` as it loads, which builds Node's streams. We tell it when to use colour. */
const quietPicocolors: BunPlugin = {
  name: "quiet-picocolors",
  setup(build) {
    build.onLoad({ filter: /[\\/]picocolors\.js$/ }, async ({ path }) => {
      const source = await Bun.file(path).text();
      const probe = "(p.stdout || {}).isTTY";
      if (!source.includes(probe)) throw new Error(`${path} no longer holds ${probe}`);
      return { contents: source.replace(probe, "false"), loader: "js" };
    });
  },
};

export const bundlerPlugins: BunPlugin[] = [slimMarkedTerminal, quietPicocolors];
