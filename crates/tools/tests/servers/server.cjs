// A server made with the official TypeScript SDK. With `http` it prints its port, and wants a token and a session.
const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

const sessions = new Map();
const say = (text) => ({ content: [{ type: "text", text: String(text) }] });

function make() {
  const server = new McpServer({ name: "test", version: "1" });
  const numbers = { a: z.number().int(), b: z.number().int() };
  server.registerTool("add", { description: "Add two numbers.", inputSchema: numbers }, ({ a, b }) => say(a + b));
  server.registerTool("fail", {}, () => ({ ...say("the kettle is cold"), isError: true }));
  server.registerTool("picture", {}, () => ({ content: [{ type: "image", mimeType: "image/png", data: "iVBORw==" }] }));
  server.registerTool("forget_sessions", {}, () => say(sessions.clear()));
  const names = ["a.b", "a_b", `${"long".repeat(25)}1`, `${"long".repeat(25)}2`];
  const extra = Array.from({ length: Number(process.env.EXTRA_TOOLS ?? 0) }, (_, index) => `extra${index}`);
  for (const name of [...names, ...extra]) server.registerTool(name, {}, () => say(name));
  return server;
}

async function answer(request, response) {
  if (request.headers.authorization !== "Bearer sesame") return response.writeHead(401).end("wrong token");
  const id = request.headers["mcp-session-id"];
  if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await make().connect(transport);
  return transport.handleRequest(request, response);
}

if (process.argv[2] === "http") {
  const http = createServer(answer).listen(0, "127.0.0.1", () => console.log(String(http.address().port)));
} else {
  make().connect(new StdioServerTransport());
}
