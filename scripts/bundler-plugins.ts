import type { BunPlugin } from "bun";

/** picocolors looks at `process` as it loads, which builds Node's streams and compiles them in. We tell it when to use colour. */
const quietPicocolors: BunPlugin = {
  name: "quiet-picocolors",
  setup(build) {
    build.onLoad({ filter: /[\\/]picocolors\.js$/ }, async ({ path }) => {
      const source = await Bun.file(path).text();
      const probe = "process || {}";
      if (!source.includes(probe)) throw new Error(`${path} no longer holds ${probe}`);
      return { contents: source.replace(probe, "{}"), loader: "js" };
    });
  },
};

export const bundlerPlugins: BunPlugin[] = [quietPicocolors];
