/** Seconds from starting an agent to the model's first token, each on a fresh llama-server. Usage: PEERS [SIZE] */
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createWorkspace } from "../bench/isolation.ts";
import { ourAgent, peerAgent, type Agent } from "../bench/peers.ts";
import { piLaunch } from "../eval/entrants.ts";
import { startLlama, startProxy } from "./servers.ts";

const PROMPT = "What is in notes.txt?";
/** All that the model was trained for. */
const WINDOW = 8192;
const TICKS_PER_SECOND = 100;
const [peers = "", size = "135M"] = process.argv.slice(2);

function cpuSeconds(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13).map(Number);
  return (user! + system!) / TICKS_PER_SECOND;
}

async function measure(agent: Agent): Promise<string> {
  await using server = await startLlama(size, WINDOW);
  const first = Promise.withResolvers<string | undefined>();
  const proxy = startProxy(server.url, {
    response(status, text) {
      if (status !== 200) first.resolve(text);
      else if (/"(?:content|delta)":"[^"]/.test(text)) first.resolve(undefined);
    },
  });
  const root = mkdtempSync(join(tmpdir(), "first-token-"));
  const workspace = createWorkspace(root, agent, proxy.url.origin);
  const [started, cpuBefore] = [performance.now(), cpuSeconds(server.pid)];
  const child = Bun.spawn([...agent.command, ...agent.headless(PROMPT)], {
    ...workspace,
    stdout: "ignore",
    stderr: "ignore",
  });
  const failure = await Promise.race([first.promise, child.exited.then((code) => `exit code ${code}`)]);
  const seconds = [(performance.now() - started) / 1000, cpuSeconds(server.pid) - cpuBefore];
  child.kill("SIGKILL");
  await child.exited;
  const tokens = /^llamacpp:prompt_tokens_total (\d+)/m.exec(await (await fetch(`${server.url}/metrics`)).text())?.[1];
  await proxy.stop(true);
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  return `| ${agent.name} | ${failure ?? [tokens, ...seconds.map((one) => one.toFixed(1))].join(" | ")} |`;
}

const piAt = (url: string) => piLaunch(peers, `${url}/v1`, { id: "smol" }, PROMPT);
const pi: Agent = {
  ...peerAgent("pi", peers),
  command: [],
  headless: () => piAt("").argv,
  files: ({ url }) => piAt(url).files!,
};

const codex: Agent = { ...peerAgent("codex", peers), headless: (prompt) => ["exec", "--model", "smol", prompt] };

console.log("| Agent | Prompt tokens | Seconds | Server's CPU seconds |\n|---|---|---|---|");
for (const agent of [ourAgent(resolve("dist/agent"), "openai-compatible"), pi, codex]) {
  console.log(await measure(agent));
}
