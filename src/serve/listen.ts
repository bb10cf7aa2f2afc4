import { AgentError, messageOf } from "../protocol/failure.ts";

const STALLED_SECONDS = 60;

export function listen(hostname: string, port: number, handle: (request: Request) => Promise<Response>) {
  try {
    return Bun.serve({
      hostname,
      port,
      idleTimeout: STALLED_SECONDS,
      // The handler limits bodies itself, so that its refusal can say why.
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      async fetch(request, server) {
        // A command, such as `shell`, is silent for as long as it runs.
        server.timeout(request, 0);
        const response = await handle(request);
        server.timeout(request, STALLED_SECONDS);
        return response;
      },
    });
  } catch (error) {
    throw new AgentError("usage", `Cannot listen on ${hostname} port ${port}: ${messageOf(error)}`);
  }
}
