// Under Bun: the wires and the strands without the engine. It asks a model about the latest saved session.
import { fold, openStore, readWhole } from "strand-agent/strands";
import { openModel, textOf, userMessage } from "strand-agent/wires";

const store = await openStore();
const [latest] = await store.list({ limit: 1 });
const { messages } = fold(latest ? (await readWhole(store, latest.id)).branch : []);
await store.close();

const model = await openModel(process.env.AGENT_MODEL ?? "ollama/qwen3.5:9b");
const question = userMessage(`Give this a title:\n\n${messages.map(textOf).join("\n")}`, "prompt");
console.log(textOf(await model.reply({ messages: [question] })));
