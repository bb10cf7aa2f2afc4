import { expect, test } from "bun:test";
import { call, say } from "../../tools/model-server/server.ts";
import { Box } from "../support/box.ts";

const MARKUP = '</pre></title><script>alert(1)</script><img src="x">';

test("the HTML export has every branch and diff, and its text stays text", async () => {
  await using box = new Box();
  box.script(call("write", { path: "a.html", content: `${MARKUP}\n` }), say(`See:\n\`\`\`\n${MARKUP}\n\`\`\``));
  await box.run([`First ${MARKUP}`]);
  box.script(say("Left behind."), say("Kept."));
  await box.run(["-c", "Second"]);
  await box.agent(["rewind"]);
  await box.run(["-c", "Third"]);
  await box.agent(["export", "-o", "session.html"]);

  const texts = async (selector: string) => {
    let found = "";
    const rewriter = new HTMLRewriter().on(selector, {
      element: () => void (found += "|"),
      text: ({ text }) => void (found += text),
    });
    await rewriter.transform(new Response(box.read("session.html"))).text();
    return found.split("|").slice(1);
  };
  expect(await texts("script, img")).toEqual([]);
  expect(await texts("nav ul ul a")).toEqual(["Second"]);
  expect(await texts("nav a")).toHaveLength(3);
  expect((await texts("section")).map((text) => text.includes("branch that was left"))).toEqual([false, true, false]);
  expect((await texts(".added"))[0]).toStartWith(`1+${Bun.escapeHTML(MARKUP)}`);
});
