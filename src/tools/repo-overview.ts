import { plural } from "../system/text.ts";
import { section } from "../workspace/index/paths.ts";
import { shapeOf } from "../workspace/index/shape.ts";
import { prefixOf, readsPath, rowsFor, type Repository } from "./repo-tool.ts";
import { defineTool, type Tool } from "./tool.ts";

export function repoOverview(repository: Repository): Tool {
  return defineTool({
    name: "repo_overview",
    description: "The repository, or one folder of it: languages, areas, entry points, and how to build and test.",
    parameters: { type: "object", properties: { path: { type: "string" } } },
    effects: readsPath,
    async run({ path }, context) {
      const prefix = prefixOf(context.workspace, path).replace(/[^/]+$/, "");
      const { cwd } = context.workspace;
      const paths = (await repository.index.paths(context.signal))
        .filter((file) => file.startsWith(prefix) && context.permit.readable(`${cwd}/${file}`))
        .map((file) => file.slice(prefix.length));
      const { languages, areas, commands, entryPoints, documents } = shapeOf(`${cwd}/${prefix}`, paths);
      const rows = rowsFor(context);
      return [
        `${prefix || "./"} has ${plural(paths.length, "file")}. Source: ${languages.join(", ") || "none in a known language"}.`,
        ...section("Areas", areas, rows * 2),
        ...section("Entry points (a guess from file names)", entryPoints, rows >> 1),
        ...section("Commands (a guess from manifests)", commands),
        ...section("Docs", documents),
      ].join("\n");
    },
  });
}
