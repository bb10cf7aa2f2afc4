/** An MCP server with one tool, which does next to nothing. */
import { writeSync } from "node:fs";
import { LINES } from "../../../src/system/framing.ts";
import { RpcPeer } from "../../../src/system/jsonrpc.ts";

const serverInfo = { name: "echo", version: "1" };
const peer = new RpcPeer({
  send: (message) => writeSync(1, LINES.encode(JSON.stringify(message))),
  requests: {
    initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo }),
    "tools/list": () => ({ tools: [{ name: "say", inputSchema: { type: "object" } }] }),
    "tools/call": (params) => ({ content: [{ type: "text", text: JSON.stringify(params.arguments) }] }),
  },
});
await peer.listen(LINES.decode(Bun.stdin.stream()));
