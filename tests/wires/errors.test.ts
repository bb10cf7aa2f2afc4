import { expect, test } from "bun:test";
import { httpFailure, streamFailure } from "../../src/wires/errors.ts";

const failure = (status: number, message: string, headers = {}) =>
  httpFailure(status, new Headers(headers), JSON.stringify({ error: { message } }));

test.each([
  ["This model's maximum context length is 8192 tokens. However, you requested 9000 tokens", 8192],
  ["This model's maximum prompt length is 131072 but the request contains 200000 tokens.", 131_072],
  ["Please reduce the length of the messages or completion.", undefined],
  ["Your request exceeded model token limit: 262144", 262_144],
  ["Range of input length should be [1, 129024]", 129_024],
  ["invalid params, context window exceeds limit (2013)", undefined],
  ["Input is too long for requested model.", undefined],
  ["Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768],
  ["The number of tokens to keep from the initial prompt is greater than the context length", undefined],
  ["the input length exceeds the context length", undefined],
  ["input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000, decrease input length", 200_000],
  [
    "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens",
    4096,
  ],
  ["Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens", 8192],
  ["The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192],
  ["The request does not fit the context window of 2048 tokens", 2048],
  ["Too many tokens in the request", undefined],
])("%s is an overflow", (message, window) => {
  const { code, retryable, hints } = failure(400, message);
  expect([code, retryable, hints.window]).toEqual(["overflow", false, window]);
});

test.each([
  [429, "You exceeded your quota: insufficient_quota", "quota", false],
  [429, "enforced_spend_limit_reached", "quota", false],
  [429, "Your account is suspended due to insufficient balance", "quota", false],
  [402, "Payment required", "quota", false],
  [429, "Too many tokens: the prompt is too long for your rate limit", "rate_limit", true],
  [401, "No.", "auth", false],
  [500, "context deadline exceeded", "provider", true],
  [429, "Too many tokens, please wait before trying again.", "rate_limit", true],
  [413, "Too large", "overflow", false],
  [408, "Slow", "timeout", true],
  [409, "Conflict", "provider", true],
  [529, "Overloaded", "provider", true],
  [503, "The model is not found on this replica yet; upstream is starting", "provider", true],
  [500, "Jinja Exception: Conversation roles must alternate", "bad_request", false],
])("%d %s", (status, message, code, retryable) => {
  expect(failure(status, message)).toMatchObject({ code, retryable, message: `HTTP ${status}: ${message}` });
});

test("the server's advice on retrying is obeyed", () => {
  expect(failure(500, "x", { "x-should-retry": "false" }).retryable).toBe(false);
  expect(failure(429, "x", { "retry-after": "2", "retry-after-ms": "150" }).hints.retryAfterMs).toBe(150);
  expect(failure(429, "x", { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" }).hints.retryAfterMs).toBeGreaterThan(1e9);
});

test("an error inside a stream is retried unless it blames the request", () => {
  expect(streamFailure({ type: "overloaded_error", message: "Overloaded" }).retryable).toBe(true);
  expect(streamFailure({ code: "tool_use_failed", type: "invalid_request_error", message: "x" }).retryable).toBe(true);
  expect(streamFailure({ code: 400, message: "x" }).retryable).toBe(false);
});

test("words that an error only quotes do not decide its kind", () => {
  const detail = [{ msg: "Extra inputs are not permitted", input: "Handle the rate limit and an invalid API key." }];
  expect(httpFailure(422, new Headers(), JSON.stringify({ detail })).code).toBe("bad_request");
});

test("a proxy's page is shown as one line of plain text", () => {
  const { message } = httpFailure(502, new Headers(), `<html>\n\x1b[31mBad\n${"x".repeat(5000)}`);
  expect(message).toStartWith("HTTP 502: <html> Bad x");
  expect(message.length).toBeLessThan(1100);
});
