import { defineTool } from "./tool.ts";

const changes = () => import("../workspace/revisions.ts");

export const write = defineTool({
  name: "write",
  description: "Create a file, or replace all of one that you have read.",
  parameters: {
    type: "object",
    properties: { path: { type: "string" }, content: { type: "string" } },
    required: ["path", "content"],
  },
  effects: ({ path }, workspace) => ({ writes: [workspace.resolve(path)] }),
  preview: async ({ path, content }, workspace) => (await changes()).writing(workspace, path, content).preview(),
  run: async ({ path, content }, { workspace }) => (await changes()).writing(workspace, path, content).apply(),
});
