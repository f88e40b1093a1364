// Usage: node drive.js COMMAND ARG... < calls.json
// Starts an MCP server, makes the tool calls on stdin, and prints what the client saw.
import { readFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "sbx-tests", version: "1" });
const errors = [];
client.onerror = (error) => errors.push(String(error));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const { tools } = await client.listTools();
const results = [];
for (const { timeout, ...call } of JSON.parse(readFileSync(0, "utf8"))) {
  // At its timeout the client cancels the call.
  const result = client.callTool(call, undefined, { timeout }).catch(({ code }) => ({ code }));
  await client.ping();
  results.push(await result);
}
const server = client.getServerVersion();
await client.close();
console.log(JSON.stringify({ server, tools, results, errors }));
