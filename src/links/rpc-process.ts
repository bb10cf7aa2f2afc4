/** A program that speaks JSON-RPC on its standard input and output. */
import { AgentError, messageOf } from "../protocol/failure.ts";
import type { Framing } from "../system/framing.ts";
import { RpcPeer, type RpcOptions } from "../system/jsonrpc.ts";
import { startProcess, terminate, type Launch } from "../system/process.ts";
import { tail } from "../system/text.ts";
import { within } from "../system/time.ts";

const KEPT_LOG = 800;
/** How long a program gets to leave by itself, and to finish writing once it has. */
const LEAVE_MS = 250;

export interface RpcProcess {
  /** When the program ends, this closes with a `closed` error that quotes its last words. */
  peer: RpcPeer;
  /** Ends the program and all that it started. */
  stop(): Promise<void>;
}

/** Throws if the program cannot be started. */
export function startRpcProcess(launch: Launch, framing: Framing, options: Omit<RpcOptions, "send">): RpcProcess {
  const child = startProcess(launch, ["pipe", "pipe", "pipe"]);
  let log = "";
  const keep = (text: string): void => void (log = tail(log + text, KEPT_LOG));

  async function write(text: string): Promise<void> {
    await child.stdin.write(text);
    await child.stdin.flush();
  }

  // A write fails when the program has gone, and its exit says more.
  const peer = new RpcPeer({
    stray: (text) => keep(`${text}\n`),
    ...options,
    send: (message) => write(framing.encode(JSON.stringify(message))).catch(() => {}),
  });

  async function readLog(): Promise<void> {
    const decoder = new TextDecoder();
    for await (const chunk of child.stderr) keep(decoder.decode(chunk, { stream: true }));
  }

  async function stop(): Promise<void> {
    peer.close();
    await within(LEAVE_MS, Promise.allSettled([Promise.try(() => child.stdin.end()), child.exited]));
    await terminate(child);
  }

  async function watch(): Promise<void> {
    const logged = readLog();
    const heard = peer.listen(framing.decode(child.stdout));
    const problem = await Promise.race([heard, child.exited]).then(() => undefined, messageOf);
    await within(LEAVE_MS, Promise.allSettled([heard, logged, child.exited]));
    const status = child.signalCode ?? (child.exitCode === null ? "its output closed" : `exit code ${child.exitCode}`);
    peer.close(new AgentError("closed", problem ?? `The program ended (${status}). ${log.trim()}`.trim()));
    await stop();
  }

  void watch();
  return { peer, stop };
}
