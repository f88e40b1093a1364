// Usage: node drive.js REVISION COMMAND ARG... < calls.json
// Starts an MCP server, makes the tool calls on stdin, and prints what the client saw.
// REVISION is "initialize" for the 1.x client, or the one stateless revision that 2.x may use.
import { readFileSync } from "node:fs";

const [revision, command, ...args] = process.argv.slice(2);
const stateless = revision !== "initialize";
const { Client } = await import(
  stateless ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js"
);
const { StdioClientTransport } = await import(
  stateless ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js"
);

const options = stateless ? { versionNegotiation: { mode: { pin: revision } } } : {};
const client = new Client({ name: "sbx-tests", version: "1" }, options);
const errors = [];
client.onerror = (error) => errors.push(String(error));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
if (stateless) await client.listen({ toolsListChanged: true });

const { tools } = await client.listTools();
const results = [];
for (const { timeout, ...call } of JSON.parse(readFileSync(0, "utf8"))) {
  // At its timeout the client cancels the call.
  const pending = stateless
    ? client.callTool(call, { timeout })
    : client.callTool(call, undefined, { timeout });
  const result = pending.catch(({ code }) => ({ code }));
  await (stateless ? client.discover() : client.ping());
  results.push(await result);
}
const server = client.getServerVersion();
await client.close();
console.log(JSON.stringify({ server, tools, results, errors }));
