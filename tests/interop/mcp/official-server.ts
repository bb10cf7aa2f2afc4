/** A server made with the official 2.x SDK. Run as a program, it serves stdio. */
import { fromJsonSchema, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (value: string) => ({ content: [{ type: "text" as const, text: value }] });

export function officialServer() {
  const server = new McpServer({ name: "official", version: "1.0.0" });
  const properties = { city: { type: "string", "x-mcp-header": "City" } };
  const inputSchema = fromJsonSchema({ type: "object", properties, required: ["city"] });
  server.registerTool("weather", { inputSchema }, ({ city }: any) => text(`Sunny in ${city}`));
  server.registerTool("deploy", {}, (context: any) => {
    const given = context.mcpReq.inputResponses?.form;
    const requestedSchema = {
      type: "object",
      properties: { copies: { type: "integer" } },
      required: ["copies"],
    } as any;
    const form = inputRequired.elicit({ message: "How many?", requestedSchema });
    return given ? text(JSON.stringify(given)) : inputRequired({ inputRequests: { form } });
  });
  server.registerResource("note", "note://one", {}, ({ href }) => ({ contents: [{ uri: href, text: "A note." }] }));
  return server;
}

if (import.meta.main) serveStdio(officialServer);
