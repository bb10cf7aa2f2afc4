import { defineTool } from "./tool.ts";

const changes = () => import("../workspace/revisions.ts");

const REPLACEMENT = {
  old_string: { type: "string" },
  new_string: { type: "string" },
  replace_all: { type: "boolean" },
} as const;

export const edit = defineTool({
  name: "edit",
  description:
    "Replace old_string with new_string in a file that you have read. Copy old_string exactly; it must occur once " +
    "unless replace_all. For several changes give edits instead.",
  parameters: {
    type: "object",
    properties: {
      path: { type: "string" },
      ...REPLACEMENT,
      edits: { type: "array", items: { type: "object", properties: REPLACEMENT } },
    },
    required: ["path"],
  },
  effects: ({ path }, workspace) => ({ writes: [workspace.resolve(path)] }),
  preview: async (args, workspace) => (await changes()).editing(workspace, args).preview(),
  run: async (args, { workspace }) => (await changes()).editing(workspace, args).apply(),
});
