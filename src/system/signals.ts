export type EndingSignal = "SIGHUP" | "SIGINT" | "SIGTERM";

/** Each name is written out: a computed one makes the compiler keep all of `process`, with Node's streams. */
export function onEndingSignal(listener: (name: EndingSignal) => void): void {
  process.on("SIGHUP", () => listener("SIGHUP"));
  process.on("SIGINT", () => listener("SIGINT"));
  process.on("SIGTERM", () => listener("SIGTERM"));
}
