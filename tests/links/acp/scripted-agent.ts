/** An ACP agent that asks leave for each tool call in its prompt's last line, and answers with what it saw. */
import { LINES } from "../../../src/system/framing.ts";
import { RpcPeer } from "../../../src/system/jsonrpc.ts";

const heard: [string, object][] = [];
const noting = (method: string, answer: (params: any) => unknown) => ({
  [method]: (params: object) => (heard.push([method, params]), answer(params)),
});
const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
const configOptions = [
  { id: "brain", category: "model" },
  { id: "zeal", category: "thought_level" },
];

function say(sessionId: string, text: string) {
  const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text } };
  return peer.notify("session/update", { sessionId, update });
}

async function prompt({ sessionId, prompt: blocks }: any) {
  const last: string = blocks.findLast(({ text }: any) => /^(?:\[\{|hang|crash)/.test(text))?.text ?? "[]";
  if (last === "hang") return Bun.write("pid", `${process.pid}`).then(() => new Promise(() => {}));
  if (last === "crash") throw (console.error("Out of cheese."), process.exit(3));
  const chosen = [];
  for (const [index, call] of JSON.parse(last.split("\n")[0]!).entries()) {
    const { says, stalls, ...toolCall } = { toolCallId: `c${index}`, ...call };
    if (says) await say(sessionId, says);
    const { outcome } = await peer.request<any>("session/request_permission", { sessionId, toolCall, options });
    chosen.push(outcome.optionId);
    if (stalls === "always") await new Promise(() => {});
    if (stalls) continue;
    const status = outcome.optionId === "allow_once" ? "completed" : "failed";
    await peer.notify("session/update", {
      sessionId,
      update: { sessionUpdate: "tool_call_update", ...toolCall, status },
    });
  }
  await say(sessionId, JSON.stringify({ chosen, heard, pid: process.pid, env: Object.keys(process.env) }));
  return { stopReason: "end_turn" };
}

const peer = new RpcPeer({
  send: (message) => console.log(JSON.stringify(message)),
  requests: {
    ...noting("initialize", () => ({ protocolVersion: 1 })),
    ...noting("session/new", () => ({ sessionId: "s", configOptions })),
    ...noting("session/set_mode", () => ({})),
    ...noting("session/set_config_option", () => ({ configOptions })),
    ...noting("session/prompt", prompt),
  },
});
// It ignores the end of its input, as a careless agent would.
setInterval(() => {}, 1000);
await peer.listen(LINES.decode(Bun.stdin.stream()));
