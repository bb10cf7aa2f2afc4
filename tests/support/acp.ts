/** An editor in front of `agent acp`. It checks all that the agent sends against the protocol's own schema. */
import { Validator } from "@cfworker/json-schema";
import { expect } from "bun:test";
import { join } from "node:path";
import { LINES } from "../../src/system/framing.ts";
import { RpcPeer } from "../../src/system/jsonrpc.ts";
import type { Box } from "./box.ts";
import { ROOT } from "./needs.ts";

const { $defs } = await Bun.file(join(ROOT, "node_modules/@agentclientprotocol/sdk/schema/v1/schema.json")).json();
const validators = new Map<string, Validator>();

/** What is wrong with the parameters or the result of a method. */
export function schemaErrors(method: string, side: "params" | "result", value: unknown) {
  const name = Object.keys($defs).find(
    (key) => $defs[key]["x-method"] === method && key.endsWith("Response") === (side === "result"),
  );
  if (!name) return [`the schema has no ${side} of ${method}`];
  const validator = validators.getOrInsertComputed(
    name,
    () => new Validator({ $ref: `#/$defs/${name}`, $defs }, "2020-12"),
  );
  return validator.validate(value).valid ? [] : [`${name}: ${JSON.stringify(value)}`];
}

export async function editor(box: Box, { args = [] as string[], capabilities = {} } = {}) {
  const child = box.spawn(["acp", ...args], { stdin: "pipe", cwd: box.home });
  const stdin = child.stdin as Bun.FileSink;
  const errors: string[] = [];
  const updates: any[] = [];
  const asked: any[] = [];
  /** An option's id, a whole reply, or a promise of either. */
  const answers: unknown[] = [];
  const asking = (method: string) => async (params: object) => {
    errors.push(...schemaErrors(method, "params", params));
    asked.push(params);
    const answer = await answers.shift();
    return typeof answer === "string" ? { outcome: { outcome: "selected", optionId: answer } } : answer;
  };
  const peer = new RpcPeer({
    send: (message) => Promise.all([stdin.write(LINES.encode(JSON.stringify(message))), stdin.flush()]),
    stray: (text) => void errors.push(text),
    requests: {
      "session/request_permission": asking("session/request_permission"),
      "elicitation/create": asking("elicitation/create"),
    },
    notifications: {
      "session/update"(params: any) {
        errors.push(...schemaErrors("session/update", "params", params));
        updates.push({ ...params.update, sessionId: params.sessionId });
      },
    },
  });
  void peer.listen(LINES.decode(child.stdout)).finally(() => peer.close());

  async function request(method: string, params: object): Promise<any> {
    const result = await peer.request(method, params);
    expect([...errors, ...schemaErrors(method, "result", result)]).toEqual([]);
    return result;
  }
  const hello = await request("initialize", { protocolVersion: 2, clientCapabilities: capabilities });
  const of = (kind: string) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  return {
    child,
    stdin,
    peer,
    hello,
    request,
    updates,
    asked,
    answers,
    of,
    open: (more = {}) => request("session/new", { cwd: box.project, mcpServers: [], ...more }),
    prompt: (sessionId: string, text: string) =>
      request("session/prompt", { sessionId, prompt: [{ type: "text", text }] }),
    said: () =>
      of("agent_message_chunk")
        .map(({ content }) => content.text)
        .join(""),
  };
}
