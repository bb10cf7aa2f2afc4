import { scopeOf } from "../workspace/scope.ts";
import { defineTool } from "./tool.ts";

export const glob = defineTool({
  name: "glob",
  description: "List files whose names match a pattern, such as src/**/*.ts.",
  parameters: {
    type: "object",
    properties: { pattern: { type: "string" }, path: { type: "string", description: "Directory" } },
    required: ["pattern"],
  },
  effects: ({ path, pattern }, workspace) => ({ reads: [scopeOf(workspace, path, pattern).root] }),
  async run({ path, pattern }, context) {
    const { findFiles } = await import("../workspace/find.ts");
    return findFiles(scopeOf(context.workspace, path, pattern), context);
  },
});
