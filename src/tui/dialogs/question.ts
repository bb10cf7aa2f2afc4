import type { QuestionRequest } from "../../protocol/events.ts";
import type { Dialog } from "../display.ts";
import { picker } from "./picker.ts";
import { textField } from "./text-field.ts";

export function question(request: QuestionRequest & { agent?: string }): Dialog<string[]> {
  const title = request.agent ? `${request.agent}: ${request.question}` : request.question;
  if (!request.options?.length) return (done) => textField(title)((text) => done(text ? [text] : undefined));
  return picker({
    title,
    items: request.options.map((option, index) => ({ label: `${index + 1}. ${option}`, value: option })),
    multiple: request.multiple,
    placeholder: "Choose, or type your own answer",
    typed: (text) => ({ label: text, detail: "your own answer", value: text }),
  });
}
