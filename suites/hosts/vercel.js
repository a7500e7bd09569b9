// One turn of an agent on the Vercel AI SDK.

import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs } from "ai";

const { MCP_URL, MCP_TOKEN, MODEL_URL } = process.env;

const client = await createMCPClient({ transport: { type: "http", url: MCP_URL, headers: { Authorization: `Bearer ${MCP_TOKEN}` } } });
const model = createOpenAICompatible({ name: "standin", baseURL: MODEL_URL })("standin");
await generateText({ model, tools: await client.tools(), prompt: process.argv[2], stopWhen: stepCountIs(20) });
await client.close();
