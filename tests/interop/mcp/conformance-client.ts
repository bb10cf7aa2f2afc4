/** The client that the conformance suite starts: a session whose user agrees to everything, with a model that calls every tool. */
import { call } from "../../../tools/model-server/server.ts";
import { Box } from "../../support/box.ts";

const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const scenario = process.env.MCP_CONFORMANCE_SCENARIO!;

await using box = new Box();
box.write("~/browser", '#!/bin/sh\nexec curl -sL "$1"\n', 0o755);
Object.assign(box.env, { BROWSER: box.path("~/browser"), CLIENT_SECRET: context.client_secret });
box.configure(`mode = "free"
[[mcp]]
name = "s"
url = "${process.argv.at(-1)}"
${scenario === "auth/basic-cimd" ? 'oauth.client_metadata_url = "https://conformance-test.local/client-metadata.json"' : ""}
${context.client_id ? `oauth = { client_id = "${context.client_id}", client_secret_env = "CLIENT_SECRET" }` : ""}`);

const ARGUMENTS: Record<string, object> = {
  add_numbers: { a: 2, b: 3 },
  valid_tool: { region: "north" },
  read_resource: { uri: "file:///path/to/file%20name.txt" },
};

/** Calls each tool that the search has named. */
const callAll = ({ last }: { last: string }) => {
  const names = [...new Set([...last.matchAll(/\bs__([\w-]+)/g)].map(([, name]) => name!))];
  const wanted = context.toolCalls ?? names.map((name) => ({ name, arguments: ARGUMENTS[name] ?? {} }));
  return {
    kind: "calls",
    calls: wanted.map((one: any) => ({ name: `s__${one.name}`, input: one.arguments })),
  } as const;
};
box.script(call("find_tool", { query: "s__" }), callAll);

const { session, events, next } = await box.open();
session.subscribe((event) => {
  if (event.type === "question") void session.send({ type: "answer", id: event.id, answers: [event.options![0]!] });
});
await session.send({ type: "prompt", text: "go" });
await next("result");
if (scenario === "http-standard-headers") await session.turns.prompt({ text: "/mcp:s test_prompt" });
for (const event of events)
  if (["notice", "tool_end", "result"].includes(event.type)) console.log(JSON.stringify(event));
