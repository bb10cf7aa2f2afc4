import { scopeOf } from "../workspace/scope.ts";
import { defineTool } from "./tool.ts";

export const grep = defineTool({
  name: "grep",
  description: "Search the text in files for a regular expression. Start it with (?i) to ignore case.",
  parameters: {
    type: "object",
    properties: {
      pattern: { type: "string" },
      path: { type: "string", description: "File or directory" },
      glob: { type: "string", description: "Such as *.ts" },
      context: { type: "integer", description: "Lines around each match" },
    },
    required: ["pattern"],
  },
  effects: ({ path, glob }, workspace) => ({ reads: [scopeOf(workspace, path, glob).root] }),
  async run({ pattern, path, glob, context: lines = 0 }, context) {
    const { searchFiles } = await import("../workspace/search.ts");
    return searchFiles(pattern, scopeOf(context.workspace, path, glob), lines, context);
  },
});
