import type { Todo } from "../protocol/messages.ts";
import { defineTool, type Tool } from "./tool.ts";

const MOST_ITEMS = 200;
const BOXES = { pending: "[ ]", in_progress: "[>]", done: "[x]" } as const;

export function todoTool(list: { get(): Todo[]; set(items: Todo[]): Promise<void> }): Tool {
  return defineTool({
    name: "todo",
    description: "Keep a checklist for a task of several steps. Give the whole list each time, or no items to see it.",
    parameters: {
      type: "object",
      properties: {
        items: {
          type: "array",
          items: {
            type: "object",
            properties: {
              text: { type: "string" },
              status: { type: "string", enum: ["pending", "in_progress", "done"] },
            },
            required: ["text"],
          },
        },
      },
    },
    effects: () => ({}),
    async run({ items: given }) {
      if (given && given.length > MOST_ITEMS) throw new Error(`A list takes at most ${MOST_ITEMS} items.`);
      const items = given?.map(({ text, status = "pending" }) => ({ text, status })) ?? list.get();
      await list.set(items);
      const output = items.map(({ text, status }) => `${BOXES[status]} ${text}`).join("\n") || "The list is empty.";
      return { ok: true, output, details: { kind: "todo", items } };
    },
  });
}
