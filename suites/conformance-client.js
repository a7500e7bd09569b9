// The gateway as the client in one of the conformance suite's `auth/*` scenarios. This program is the
// person: it calls a tool, and follows the link whenever it is told to connect.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

/** How often the person is willing to connect. The gateway never starts a flow by itself. */
const PATIENCE = 3;
const [program, upstream] = process.argv.slice(2);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const { client_id, client_secret } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

/** What an operator would write for this server. */
function oauthTable() {
  // The scenario accepts only a document at this address.
  if (scenario === "auth/basic-cimd") return `client_id = "https://conformance-test.local/client-metadata.json"`;
  if (!client_id) return "";
  const grant = scenario.includes("client-credentials") ? "client_credentials" : "authorization_code";
  return `client_id = "${client_id}", client_secret = "${client_secret}", grant = "${grant}"`;
}

const cwd = await mkdtemp(path.join(tmpdir(), "countersign-"));
const options = { cwd, env: { COUNTERSIGN_DATA_DIR: cwd } };
const off = ["feedback", "intent"].map((name) => `upstreams.${name}.enabled = false\n`).join("");
await writeFile(path.join(cwd, "countersign.toml"), `${off}[upstreams.test]\nurl = "${upstream}"\noauth = { ${oauthTable()} }`);
const gateway = spawn(program, ["up", "--listen", "127.0.0.1:0"], { ...options, stdio: ["ignore", "pipe", "inherit"] });
const command = async (...args) => (await promisify(execFile)(program, args, options)).stdout.trim();

async function endpoint() {
  for await (const line of createInterface(gateway.stdout)) {
    const [, url] = line.match(/listening at (\S+)/) ?? [];
    if (url) return url;
  }
  throw new Error("the gateway did not start");
}

async function connect(link, cookie) {
  const page = await (await fetch(link, { headers: { cookie } })).text();
  const body = new URLSearchParams({ csrf: page.match(/name="csrf" value="([^"]+)/)[1] });
  let response = await fetch(link, { method: "POST", body, headers: { cookie }, redirect: "manual" });
  while (response.headers.has("location")) {
    const next = new URL(response.headers.get("location"), response.url);
    response = await fetch(next, { headers: next.origin === new URL(link).origin ? { cookie } : {}, redirect: "manual" });
  }
  if (!response.ok) throw new Error(`not connected: ${(await response.text()).match(/<h1>.*<\/p>/)}`);
}

async function callUntilAnswered(url) {
  const signedIn = await fetch(await command("login-link", "--sub", "suite"), { method: "POST", redirect: "manual" });
  const cookie = signedIn.headers.getSetCookie().map((line) => line.split(";")[0]).join("; ");
  const headers = { authorization: `Bearer ${await command("token", "--sub", "suite")}`, "content-type": "application/json" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "test_test-tool" } });
  for (let connections = 0; ; connections++) {
    const reply = await (await fetch(url, { method: "POST", headers, body })).json();
    if (reply.result && !reply.result.isError) return;
    const link = reply.result?._meta?.["countersign/connect"]?.url;
    if (!link || connections === PATIENCE) throw new Error(JSON.stringify(reply));
    await connect(link, cookie);
  }
}

try {
  await callUntilAnswered(await endpoint());
} finally {
  gateway.kill("SIGKILL");
  await once(gateway, "exit");
  await rm(cwd, { recursive: true });
}
