// Streams a turn from a running `agent serve`: AGENT_SERVE_TOKEN=… node server.mjs http://127.0.0.1:4100
import { Host, remote } from "strand-agent";

const host = new Host({ transport: remote({ url: process.argv[2], token: process.env.AGENT_SERVE_TOKEN ?? "" }) });
try {
  const conversation = await (await host.start()).open();
  const progress = conversation.events("progress");
  await conversation.followUp("List this project's main folders.");
  for await (const event of progress) {
    if (event.type === "text") process.stdout.write(event.delta);
    if (event.type !== "result") continue;
    console.log(`\n[${event.error?.message ?? event.status}]`);
    break;
  }
} finally {
  await host.close();
}
