// A host that speaks only stdio, and reaches the gateway through mcp-remote. With no prompt it only connects.

import path from "node:path";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { MCP_URL, MODEL_URL } = process.env;
const prompt = process.argv[2];

const client = new Client({ name: "a stdio host", version: "1" });
const command = path.join(import.meta.dirname, "node_modules/.bin/mcp-remote");
await client.connect(new StdioClientTransport({ command, args: [MCP_URL], env: process.env }), { timeout: 180_000 });

const tools = (await client.listTools()).tools.map(({ name }) => ({ function: { name } }));
const messages = [{ role: "user", content: prompt }];
while (prompt) {
  const reply = await fetch(`${MODEL_URL}/chat/completions`, { method: "POST", body: JSON.stringify({ messages, tools }) });
  const call = (await reply.json()).choices[0].message.tool_calls?.[0].function;
  if (!call) break;
  const { content } = await client.callTool({ name: call.name, arguments: JSON.parse(call.arguments) });
  messages.push({ role: "tool", content });
}
await client.close();
