// The official TypeScript SDKs, behind one shape.

import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const capabilities = { elicitation: { form: {} } };
const transportOptions = (token) => ({ requestInit: { headers: { Authorization: `Bearer ${token}` } } });

async function connectV1(url, token, onElicit) {
  const client = new Client({ name: "typescript-v1", version: "1" }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, onElicit);
  await client.connect(new StreamableHTTPClientTransport(new URL(url), transportOptions(token)));
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  return { client, call, name: "typescript-v1" };
}

const connectV2 = (mode) => async (url, token, onElicit) => {
  const client = new v2.Client({ name: "typescript-v2", version: "1" }, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", onElicit);
  await client.connect(new v2.StreamableHTTPClientTransport(new URL(url), transportOptions(token)));
  const call = (name, args, options) => client.callTool({ name, arguments: args }, options);
  return { client, call, name: "typescript-v2" };
};

export const sdks = Object.entries({
  "TypeScript v1": connectV1,
  "TypeScript v2, legacy": connectV2("legacy"),
  "TypeScript v2, modern": connectV2({ pin: "2026-07-28" }),
});

export const decline = async () => ({ action: "decline" });
