import { expect, test } from "bun:test";
import { call } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";
import { lacksNamespaces } from "../support/needs.ts";

const PAGE = `<!doctype html><title>Guide</title><style>p{}</style><script>steal()</script><nav>Menu</nav>
<h1>Caf\xe9</h1><p>See <a href="next">the next</a><pre><code class="language-js">a &lt; b</code></pre>`;

function site(routes: Record<string, (url: URL) => Response | Promise<Response>>) {
  const seen: Request[] = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      seen.push(request.clone());
      const url = new URL(request.url);
      return routes[url.pathname]?.(url) ?? new Response("Nothing here.", { status: 404 });
    },
  });
  return { seen, host: server.url.host, url: server.url.origin, [Symbol.asyncDispose]: () => server.stop(true) };
}

async function fetchAll(box: Box, urls: string[], flags = ["--mode", "free"]) {
  box.script(...urls.map((url) => call("web_fetch", { url })));
  return box.run(["go", ...flags]);
}

test("a page comes as Markdown with its source, and other things as what they are", async () => {
  await using box = new Box();
  await using web = site({
    "/": () => Response.redirect("/docs/guide"),
    "/docs/guide": () =>
      new Response(Buffer.from(PAGE, "latin1"), { headers: { "content-type": "text/html; charset=ISO-8859-1" } }),
    "/data": () => Response.json({ a: "<b>" }),
    "/zip": () => new Response("PK\0\0", { headers: { "content-type": "application/zip" } }),
    "/loop": () => Response.redirect("/loop"),
    "/slow": () => new Promise(() => {}),
  });
  box.configure(`[web]\nallow_private = ["${web.host}"]\ntimeout = 2`);
  const { tools } = await fetchAll(
    box,
    ["/", "/data", "/zip", "/gone", "/loop", "/slow"].map((path) => web.url + path),
  );
  expect(tools.map(({ ok }) => ok)).toEqual([true, true, true, false, false, false]);
  expect(tools.map(({ output }) => output)).toEqual([
    `Source: ${web.url}/docs/guide\n\nGuide\n\n# Café\n\nSee [the next](${web.url}/docs/next)\n\n\`\`\`js\na < b\n\`\`\``,
    ...['{"a":"<b>"}', "application/zip, 4 bytes", "Status: 404", "more than 10 times", "within 2 s"].map((part) =>
      expect.stringContaining(part),
    ),
  ]);
});

test("a private address is refused in any mode and spelling, and at the end of a redirect", async () => {
  await using box = new Box({ secret: "hidden" });
  await using inner = site({});
  await using outer = site({ "/": (url) => Response.redirect(url.searchParams.get("to")!) });
  box.configure(`[web]\nallow_private = ["${outer.host}"]`);
  const port = inner.host.split(":")[1];
  const direct = ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"].map((host) => `http://${host}:${port}/`);
  const file = `file://${box.path("secret")}`;
  const { tools } = await fetchAll(box, [...direct, `${outer.url}/?to=${inner.url}`, file, `${outer.url}/?to=${file}`]);
  expect(tools.map(({ output }) => /is a private address|not an http/.exec(output)?.[0])).toEqual([
    ...Array(5).fill("is a private address"),
    ...Array(2).fill("not an http"),
  ]);
  expect([inner.seen.length, outer.seen.length]).toEqual([0, 2]);
});

test.skipIf(lacksNamespaces())("a name that resolves to a private address is refused", async () => {
  await using box = new Box({ hosts: "127.0.0.1 site.example\n" });
  await using inner = site({});
  const ownHosts = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount --bind hosts /etc/hosts && exec "$@"',
    "sh",
  ];
  box.script(call("web_fetch", { url: inner.url.replace("127.0.0.1", "site.example") }));
  const { tools } = await box.run(["go", "--mode", "free"], { wrapper: ownHosts });
  expect(tools[0].output).toContain("is a private address");
  expect(inner.seen).toEqual([]);
});

test("the gate judges a fetch, and again a redirect to another host", async () => {
  await using box = new Box();
  await using other = site({});
  await using web = site({ "/": () => Response.redirect(other.url) });
  box.configure(`[web]\nallow_private = ["127.0.0.1"]`);
  expect((await fetchAll(box, [web.url], [])).result.status).toBe("blocked");
  expect(web.seen).toEqual([]);
  const { result } = await fetchAll(box, [web.url], ["--allow", `web_fetch(${web.url}/*)`]);
  expect(result.denied).toMatchObject([{ arguments: { url: `${other.url}/` } }]);
  expect([web.seen.length, other.seen.length]).toEqual([1, 0]);
});

test("search is offered once it has an address, and takes SearXNG's answer or a template's", async () => {
  await using box = new Box();
  await using web = site({
    "/search": ({ searchParams }) =>
      Response.json({
        results: [{ title: searchParams.get("q"), url: "https://a.example/", content: searchParams.get("format") }],
      }),
    "/api": ({ searchParams }) =>
      Response.json({ web: { results: [{ title: searchParams.get("for"), url: "u", description: "d" }] } }),
  });
  const search = async (config: string) => {
    box.configure(config);
    box.script(call("web_search", { query: "a&b=$& c" }));
    return (await box.run(["go", "--mode", "free"], { env: { SEARCH_KEY: "k" } })).tools[0].output;
  };
  expect(await search("")).toContain('no tool "web_search"');
  expect(await search(`web.search_url = "${web.url}"`)).toBe("1. a&b=$& c\nhttps://a.example/\njson");
  expect(
    await search(`web.search_url = "${web.url}/api?for={query}"\nweb.search_headers.X-Key = "\${SEARCH_KEY}"`),
  ).toBe("1. a&b=$& c\nu\nd");
  expect(web.seen[1]!.headers.get("x-key")).toBe("k");
  expect(await search(`web.search_url = "${web.url}/wrong"`)).toContain("status 404");
});
