/** A language server that pushes an error for each line with "bad" in it, and holds back while the file "hold" exists. */
import { existsSync } from "node:fs";
import { CONTENT_LENGTH } from "../../../src/system/framing.ts";
import { RpcPeer } from "../../../src/system/jsonrpc.ts";

async function publish({ textDocument: { uri, version, text }, contentChanges }: any) {
  while (existsSync("hold")) await Bun.sleep(5);
  const lines: string[] = (text ?? contentChanges[0].text).split("\n");
  if (lines.includes("crash")) process.exit(7);
  const diagnostics = lines.flatMap((content, line) =>
    content.includes("bad") ? [{ range: { start: { line, character: 0 } }, message: "It is\nbad." }] : [],
  );
  await peer.notify("textDocument/publishDiagnostics", { uri, version, diagnostics });
}

const peer = new RpcPeer({
  send: (message) => process.stdout.write(CONTENT_LENGTH.encode(JSON.stringify(message))),
  requests: { initialize: () => ({ capabilities: {} }), shutdown: () => null },
  notifications: { "textDocument/didOpen": publish, "textDocument/didChange": publish },
});
await peer.listen(CONTENT_LENGTH.decode(Bun.stdin.stream()));
