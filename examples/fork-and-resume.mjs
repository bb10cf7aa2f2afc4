// Tries two answers from one point, then comes back to the first conversation later.
import { Host } from "strand-agent";

const host = new Host();
try {
  const agent = await host.start();
  const first = await agent.open({ mode: "plan" });
  await first.send("We need a cache for slow database queries. Wait for my next message.");
  const snapshot = await first.snapshot();
  console.log((await first.send("Design it in memory, in two lines.")).text);

  const second = await first.fork(snapshot);
  console.log((await second.send("Design it on disk, in two lines.")).text);

  await first.close();
  const resumed = await agent.open({ resume: first.id });
  console.log((await resumed.send("Which design did we discuss?")).text);
} finally {
  await host.close();
}
