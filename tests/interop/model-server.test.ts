/** The vendors' own SDKs read the scripted server's streams, so the wires are not tested only against our own idea of them. */
import { Anthropic } from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { afterAll, beforeEach, expect, test } from "bun:test";
import { OpenAI } from "openai";
import { call, calls, startModelServer } from "../../tools/model-server/server.ts";

const server = startModelServer({});
const step = { ...calls(call("read", { path: "é" }), call("bash", {})), text: "On it.", thinking: "Hm." };
const messages = [{ role: "user" as const, content: "Go." }];
const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "dummy", organization: null, project: null });
beforeEach(() => server.play({ respond: () => step }));
afterAll(() => server.stop());

test("Anthropic's SDK reads Messages", async () => {
  const client = new Anthropic({ baseURL: server.url, apiKey: "dummy", authToken: null });
  const { content } = await client.messages.stream({ model: "m", max_tokens: 99, messages }).finalMessage();
  expect(content).toMatchObject([{ thinking: "Hm." }, { text: "On it." }, { input: { path: "é" } }, { name: "bash" }]);
});

test("OpenAI's SDK reads Chat", async () => {
  const { content, tool_calls } = await openai.chat.completions.stream({ model: "m", messages }).finalMessage();
  expect([content, tool_calls]).toMatchObject([
    "On it.",
    [{ function: { arguments: '{"path":"é"}' } }, { function: { name: "bash" } }],
  ]);
});

test("OpenAI's SDK reads Responses", async () => {
  const { output } = await openai.responses.stream({ model: "m", input: messages }).finalResponse();
  expect(output).toMatchObject([
    { type: "reasoning" },
    { content: [{ text: "On it." }] },
    { arguments: '{"path":"é"}' },
    { name: "bash" },
  ]);
});

test("Google's SDK reads Gemini", async () => {
  const client = new GoogleGenAI({ apiKey: "dummy", vertexai: false, httpOptions: { baseUrl: server.url } });
  const chunks = await Array.fromAsync(await client.models.generateContentStream({ model: "m", contents: "Go." }));
  expect(chunks.flatMap((chunk) => chunk.functionCalls ?? [])).toEqual([
    { name: "read", args: { path: "é" } },
    { name: "bash", args: {} },
  ]);
});
