import type { Todo } from "../../protocol/messages.ts";
import type { Feature } from "../feature.ts";
import type { Session } from "../session.ts";

export function todos({ strand, redactor }: Session): Feature {
  const list = {
    get: () => (strand.state.todos ?? []) as unknown as Todo[],
    set: (items: Todo[]) => strand.setState("todos", redactor.json(items.map((item) => ({ ...item })))),
  };
  return {
    toolGroups: () => [{ names: ["todo"], load: async () => [(await import("../../tools/todo.ts")).todoTool(list)] }],
  };
}
