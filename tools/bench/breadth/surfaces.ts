/** One scripted turn through each surface of the binary. A step is timed at the model, so all are timed alike. */
import { run, spawned } from "../../../src/sdk/index.ts";
import { BINARY, type Box } from "../../../tests/support/box.ts";
import { prompt, serve } from "../../../tests/support/serve.ts";
import { say, type FixedStep, type Step } from "../../model-server/server.ts";
import { runHeadless, type HeadlessRun } from "../run.ts";
import { launch } from "../terminal.ts";

const LAST_WORD = "FINIS";

export function runCommand(box: Box, args: string[]): Promise<HeadlessRun> {
  return runHeadless([BINARY, ...args], { cwd: box.project, env: box.env as Record<string, string> });
}

export const SURFACES = {
  headless: (box: Box) => runCommand(box, ["run", "Go"]),
  async terminal(box: Box) {
    const ui = launch(box, ["Go"]);
    await ui.time("", LAST_WORD).finally(() => ui.quit());
  },
  SDK: (box: Box) => run("Go", { cwd: box.project, transport: spawned({ binary: BINARY, env: box.env }) }),
  async server(box: Box) {
    const served = await serve(box, ["--port", "0"]);
    const id = await served.open();
    await served.send(id, prompt("Go"));
    await served.until(id, "result");
    await served.kill("SIGTERM");
  },
};

/** A call, and what its result must hold for its time to count. */
export type Probe = [step: FixedStep, expected: RegExp];

/** Plays the probes as one turn. `ms` has the time from each call to the request that carries its result. */
export async function timeProbes<Outcome>(box: Box, probes: Probe[], surface: (box: Box) => Promise<Outcome>) {
  const results: string[] = [];
  const own: number[] = [];
  const steps: Step[] = [...probes.map(([step]) => step), say(LAST_WORD)];
  let asked = 0;
  box.model.play({
    retain: false,
    respond(request) {
      // A child agent's requests are answered at once, and count toward its parent's call.
      const index = asked++;
      if (request.texts[0]?.includes("As a child")) return say("The child is done.");
      own.push(index);
      results.push(request.last);
      return steps[results.length - 1] as FixedStep | undefined;
    },
  });
  const outcome = await surface(box);
  const all = box.model.requests();
  const requests = own.map((index) => all[index]!);
  const ms = probes.map(([step, expected], index) => {
    const result = results[index + 1] ?? "no result";
    if (!expected.test(result)) throw new Error(`${JSON.stringify(step).slice(0, 200)} gave: ${result.slice(0, 200)}`);
    return requests[index + 1]!.arrivedAt - requests[index]!.answeredAt;
  });
  return { ms, requests, outcome };
}
