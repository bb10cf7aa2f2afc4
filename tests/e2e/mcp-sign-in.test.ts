import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, test } from "bun:test";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { call } from "../../tools/model-server/server.ts";
import { officialServer } from "../interop/mcp/official-server.ts";
import { Box, until } from "../support/box.ts";

/** A protected server that is its own authorization server. Each refresh token works once. */
function protect(box: Box) {
  const handler = createMcpHandler(officialServer);
  const state = { access: "", refresh: "", challenge: "", issued: 0 };
  async function token(form: URLSearchParams) {
    const proof = Bun.CryptoHasher.hash("sha256", form.get("code_verifier") ?? "", "base64url");
    const valid = form.has("code") ? proof === state.challenge : form.get("refresh_token") === state.refresh;
    if (!valid) return Response.json({ error: "invalid_grant" }, { status: 400 });
    Object.assign(state, { access: crypto.randomUUID(), refresh: crypto.randomUUID(), issued: state.issued + 1 });
    return Response.json({ access_token: state.access, refresh_token: state.refresh, expires_in: 3600 });
  }
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { origin, pathname, searchParams: query } = new URL(request.url);
      if (pathname === "/.well-known/oauth-authorization-server") {
        const endpoints = ["authorization", "token", "registration"].map((name) => [
          `${name}_endpoint`,
          `${origin}/${name}`,
        ]);
        return Response.json({
          issuer: origin,
          code_challenge_methods_supported: ["S256"],
          ...Object.fromEntries(endpoints),
        });
      }
      if (pathname === "/registration") return Response.json({ client_id: "one" });
      if (pathname === "/token") return token(new URLSearchParams(await request.text()));
      if (pathname === "/authorization") {
        state.challenge = query.get("code_challenge")!;
        return Response.redirect(`${query.get("redirect_uri")}?code=c&state=${query.get("state")}`);
      }
      const allowed = state.access && request.headers.get("authorization") === `Bearer ${state.access}`;
      return allowed ? handler.fetch(request) : new Response(null, { status: pathname === "/mcp" ? 401 : 404 });
    },
  });
  box.defer(() => server.stop(true));
  box.configure(`mode = "free"\n[[mcp]]\nname = "s"\nurl = "${server.url}mcp"`);
  return state;
}

async function signIn(box: Box) {
  const child = box.spawn(["mcp", "login", "s"]);
  const { value } = await child.stdout.getReader().read();
  const url = new URL(/http\S+/.exec(Buffer.from(value!).toString())![0]);
  const forged = await fetch(`${url.searchParams.get("redirect_uri")}?code=c&state=guess`);
  expect([forged.status, (await fetch(url)).status, await child.exited]).toEqual([404, 200, 0]);
}

test("a sign-in is kept privately, refreshed once for many processes, and forgotten on request", async () => {
  await using box = new Box();
  const state = protect(box);
  const probe = () => box.agent(["mcp"]);
  expect((await probe()).stderr).toContain('Run "agent mcp login s"');
  await signIn(box);
  expect((await probe()).code).toBe(0);
  const directory = join(box.data, "oauth");
  for (const name of readdirSync(directory)) expect(statSync(join(directory, name)).mode & 0o77).toBe(0);

  state.access = "revoked";
  expect((await Promise.all([probe(), probe(), probe()])).map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(state.issued).toBe(2);

  Object.assign(state, { access: "revoked", refresh: "revoked" });
  expect((await probe()).stderr).toContain("needs a sign-in");
  await signIn(box);
  expect((await box.agent(["mcp", "logout", "s"])).stdout).toBe("Signed out of s.\n");
  expect((await probe()).code).toBe(1);
});

test("a user who is there is asked to sign in, and the call goes on", async () => {
  await using box = new Box();
  protect(box);
  box.script(call("s__weather", { city: "Oslo" }));
  const { session, events, next } = await box.open();
  await session.send({ type: "prompt", text: "go" });
  await session.send({ type: "answer", id: (await next("question")).id, answers: ["Yes"] });
  const { message } = await until(() => events.find((event) => event.message?.startsWith("Open ")));
  await fetch(message.slice("Open ".length));
  expect((await next("tool_end")).output).toBe("Sunny in Oslo");
});

test("a configured key is sent in place of a sign-in, and masked if the server quotes it", async () => {
  await using box = new Box();
  await using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch: ({ headers }) => new Response(`Unknown: ${headers.get("authorization")!.split(" ")[1]}`, { status: 401 }),
  });
  box.configure(`[[mcp]]\nname = "s"\nurl = "${server.url}"\nheaders.Authorization = "Bearer \${MINE}"`);
  const { stderr } = await box.agent(["mcp"], { env: { MINE: "open-sesame-42" } });
  expect(stderr).toMatch(/HTTP status 401. Unknown: \[REDACTED:/);
});
