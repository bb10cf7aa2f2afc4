// A template with this program's own tools. One reads, and one needs an approval.
import { defineTool, Host } from "strand-agent";

const stock = new Map([["bolts", 12]]);

const count = defineTool({
  name: "count_stock",
  description: "How many of a part are in stock.",
  parameters: { type: "object", properties: { part: { type: "string" } }, required: ["part"] },
  readOnly: true,
  run: ({ part }) => ({ part, count: stock.get(part) ?? 0 }),
});

const order = defineTool({
  name: "order",
  description: "Orders more of a part.",
  parameters: {
    type: "object",
    properties: { part: { type: "string" }, amount: { type: "integer", minimum: 1 } },
    required: ["part", "amount"],
  },
  run({ part, amount }) {
    stock.set(part, (stock.get(part) ?? 0) + amount);
    return "Ordered.";
  },
});

const storekeeper = { prompt: "You keep a store of parts.", tools: [count, order], builtInTools: [] };
const host = new Host({ templates: { storekeeper } });
try {
  const agent = await host.start();
  const conversation = await agent.open({ template: "storekeeper", interactive: true });
  conversation.on("progress", (event) => {
    if (event.type === "text") process.stdout.write(event.delta);
  });
  conversation.on("control", async (event) => {
    if (event.type !== "approval") return;
    await conversation.approve(event.id, Number(event.arguments.amount) <= 100 ? "once" : "deny");
  });
  conversation.on("monitor", (event) => {
    if (event.type === "usage") console.error(`[${event.context} of ${event.window} tokens]`);
  });
  await conversation.send("Make sure that we have 20 bolts.");
  console.log(`\nBolts: ${stock.get("bolts")}`);
} finally {
  await host.close();
}
