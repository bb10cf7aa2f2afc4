import { resolve } from "node:path";
import { defineTool } from "./tool.ts";

export const read = defineTool({
  name: "read",
  description: "Read a file. Lines are numbered; the numbers are not part of it.",
  parameters: {
    type: "object",
    properties: {
      path: { type: "string" },
      offset: { type: "integer", description: "First line, from 1" },
      limit: { type: "integer", description: "Number of lines" },
    },
    required: ["path"],
  },
  effects: ({ path }, workspace) => ({ reads: [workspace.resolve(path)] }),
  async run({ path: typed, offset, limit = 0 }, context) {
    const { readPath } = await import("../workspace/read-file.ts");
    const { workspace, permit } = context;
    const path = workspace.resolve(typed);
    const reader = { ...context, readable: (entry: string) => permit.readable(entry) };
    const result = await readPath(path, { offset, limit: limit > 0 ? limit : undefined }, reader);
    const respelled = !typed.startsWith("~") && path !== resolve(workspace.cwd, typed);
    return respelled ? { ...result, output: `[Its real name is ${workspace.show(path)}]\n${result.output}` } : result;
  },
});
