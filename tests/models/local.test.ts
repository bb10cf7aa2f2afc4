import { describe, expect, test } from "bun:test";
import { say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { connect } from "../wires/support.ts";

const listing = (fields: any) => ({ data: [{ id: "m", ...fields }] });
const show = (more = {}) => ({
  capabilities: ["completion", "tools"],
  model_info: { "qwen3.context_length": 262_144 },
  ...more,
});
const loaded = (context_length: number) => ({ models: [{ name: "m:latest", context_length }] });

function boxWith(pages: any) {
  const box = new Box();
  Object.assign(box.model.pages, pages);
  box.env.OLLAMA_HOST = new URL(box.model.url).host;
  return box;
}

test.each([
  [
    "llama.cpp",
    {
      "/v1/models": listing({ meta: { n_ctx_train: 262_144 } }),
      "/props": { default_generation_settings: { n_ctx: 16_384 } },
    },
  ],
  ["llama.cpp's list", { "/v1/models": listing({ meta: { n_ctx_train: 262_144, n_ctx: 16_384 } }) }],
  ["vLLM", { "/v1/models": listing({ max_model_len: 16_384 }) }],
  [
    "LM Studio",
    {
      "/v1/models": listing({}),
      "/api/v1/models": {
        models: [{ key: "m", max_context_length: 262_144, loaded_instances: [{ config: { context_length: 16_384 } }] }],
      },
    },
  ],
  [
    "an older LM Studio",
    {
      "/v1/models": listing({}),
      "/api/v0/models": listing({ max_context_length: 262_144, loaded_context_length: 16_384 }),
    },
  ],
])("the window is the one that %s has loaded", async (_, pages) => {
  await using box = boxWith(pages);
  const { info, notices } = await connect(box, "openai-compatible/m");
  expect([info.window, notices]).toEqual([16_384, []]);
});

test("a server that names no window gets a small one, said to be a guess", async () => {
  await using box = boxWith({ "/v1/models": listing({ meta: { n_ctx_train: 262_144 } }) });
  const { info, notices } = await connect(box, "openai-compatible/m");
  expect([info.window, notices]).toEqual([
    32_768,
    [expect.stringMatching(/guess.*providers.openai-compatible.context/)],
  ]);
});

test("tools go in the prompt where llama.cpp's template would drop them", async () => {
  await using box = boxWith({ "/props": { n_ctx: 8192, chat_template_caps: { supports_tools: false } } });
  await (await connect(box, "own/m", { providers: { own: { base_url: box.model.url, context: 99_999 } } })).ask();
  expect(box.bodies()).toMatchObject([
    { max_tokens: 8192, messages: [{ content: expect.stringContaining("<tools>") }, {}] },
  ]);
});

test("a very small model without tool support is held to a schema", async () => {
  await using box = boxWith({
    "/props": { n_ctx: 8192, chat_template_caps: { supports_tools: false } },
    "/v1/models": listing({ meta: { n_params: 1.7e9 } }),
    "/api/show": show({ capabilities: ["completion"], model_info: { "general.parameter_count": 1.7e9 } }),
  });
  await (await connect(box, "own/m", { providers: { own: { base_url: box.model.url } } })).ask();
  await (await connect(box, "ollama/m")).ask();
  expect(box.bodies()).toMatchObject([
    { response_format: { type: "json_schema" } },
    { format: { anyOf: expect.any(Array) } },
  ]);
});

test("a model that LM Studio loads on demand is asked about again", async () => {
  const model = { key: "m", loaded_instances: [] as unknown[] };
  await using box = boxWith({ "/v1/models": listing({}), "/api/v1/models": { models: [model] } });
  const { ask, info, notices } = await connect(box, "openai-compatible/m");
  await ask();
  model.loaded_instances.push({ config: { context_length: 4096 } });
  await ask();
  expect([info.window, notices.length]).toEqual([4096, 1]);
});

describe("Ollama", () => {
  test.each([
    ["its small default", { "/api/show": show(), "/api/ps": loaded(4096) }, undefined, 16_384],
    ["what is loaded", { "/api/show": show(), "/api/ps": loaded(40_000) }, undefined, 40_000],
    ["a Modelfile", { "/api/show": show({ parameters: "stop x\nnum_ctx   9000" }) }, undefined, 9000],
    ["the config", { "/api/show": show(), "/api/ps": loaded(40_000) }, 65_536, 65_536],
    ["a model trained for less", { "/api/show": show({ model_info: { "llama.context_length": 8192 } }) }, 65_536, 8192],
  ])("is asked for the same window each time, given %s", async (_, pages, context, window) => {
    await using box = boxWith(pages);
    const { ask, info } = await connect(box, "ollama/m", { providers: { ollama: context ? { context } : {} } });
    await ask();
    await ask();
    expect(info.window).toBe(window);
    expect(box.bodies().map((body) => [body.options.num_ctx, body.truncate])).toEqual([
      [window, false],
      [window, false],
    ]);
  });

  test("behind an OpenAI address is spoken to in its own API", async () => {
    await using box = boxWith({
      "/v1/models": listing({ owned_by: "library" }),
      "/api/version": { version: "1" },
      "/api/show": show(),
    });
    await (await connect(box, "openai-compatible/m")).ask();
    expect(box.model.requests()[0]!.wire).toBe("ollama");
  });

  test("says what a model can do", async () => {
    await using box = boxWith({ "/api/show": show({ capabilities: ["completion"] }) });
    const { ask, info, notices } = await connect(box, "ollama/m@high");
    await ask();
    const [{ tools, think, messages }] = box.bodies();
    expect([tools, think, info.modalities]).toEqual([undefined, undefined, []]);
    expect(messages[0].content).toContain("<tools>");
    expect(notices).toEqual([expect.stringContaining("described in the prompt"), expect.stringContaining("no effort")]);
  });

  test("that drops input all the same is found out, and the window shrinks", async () => {
    await using box = boxWith({ "/api/show": show() });
    const { ask, info, notices } = await connect(box, "ollama/m");
    box.script(say("Hi.", { usage: { input: 7000 } }), say("Hi.", { usage: { input: 4096 } }));
    await ask(undefined, { estimatedInput: 9000 });
    expect(notices).toEqual([]);
    await ask(undefined, { estimatedInput: 9000 });
    expect([info.window, notices]).toEqual([
      4096,
      [expect.stringMatching(/dropped.*OLLAMA_CONTEXT_LENGTH.*providers.ollama.context/)],
    ]);
  });
});
