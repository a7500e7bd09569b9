// Servers on the official SDKs, behind redirects, TLS, HTTP/2, proxies and the older transport.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { request } from "node:http";
import { createSecureServer } from "node:http2";
import { connect as connectSocket } from "node:net";
import path from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

import { decline, sdks } from "./clients.js";
import { built, eventually, installed, run, scratch, serve, start, up } from "./support.js";

const text = (result) => result.content.map((block) => block.text).join("\n");
const python = (version) => built(`../tools/python-${version}/bin/python`);
const pythonServer = path.join(import.meta.dirname, "python/server.py");

const startEverything = async (transport, PORT = "0") => {
  const args = ["--import", path.join(import.meta.dirname, "loopback.js"), installed("mcp-server-everything"), transport];
  const server = await start(process.execPath, args, { env: { PORT } });
  return { ...server, port: new URL(server.url).port };
};
const everything = await startEverything("streamableHttp");

/** A client of `gateway` for `subject`, once `tool` is listed. */
async function connected(t, gateway, tool, { subject = "u", connect = sdks[0][1], onElicit = decline } = {}) {
  const connection = await connect(gateway.url, await gateway.token("--sub", subject), onElicit);
  t.after(() => connection.client.close());
  await eventually(async () => (await connection.client.listTools({}, { cacheMode: "bypass" })).tools.some(({ name }) => name === tool));
  return connection;
}

async function echo(t, gateway) {
  const { call } = await connected(t, gateway, "test_echo");
  assert.equal(text(await call("test_echo", { message: "é" })), "Echo: é");
  return call;
}

const failure = (gateway) => gateway.command("doctor").then(assert.fail, (error) => error.stdout);

function relay(incoming, outgoing) {
  const headers = Object.fromEntries(Object.entries(incoming.headers).filter(([name]) => !name.startsWith(":")));
  const relayed = request(everything.url, { method: incoming.method, headers }, (reply) => {
    const ofThisHop = ["connection", "keep-alive", "transfer-encoding"];
    outgoing.writeHead(reply.statusCode, Object.fromEntries(Object.entries(reply.headers).filter(([name]) => !ofThisHop.includes(name))));
    outgoing.flushHeaders();
    reply.pipe(outgoing);
  });
  incoming.pipe(relayed).on("error", () => outgoing.destroy());
  outgoing.on("close", () => relayed.destroy());
}

const keys = await scratch();
const pem = (name) => path.join(keys, `${name}.pem`);

/** Makes a certificate as people do, with `openssl req -x509`. */
const certificate = (name, ...flags) =>
  run("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", `/CN=${name}`, "-keyout", pem(`${name}-key`), "-out", pem(name), ...flags]);

await certificate("authority");
await certificate("localhost");
await certificate("elsewhere", "-addext", "subjectAltName=DNS:elsewhere.test");
const signed = ["-CA", pem("authority"), "-CAkey", pem("authority-key"), "-addext", "basicConstraints=CA:FALSE"];
await certificate("signed", ...signed, "-addext", "subjectAltName=DNS:localhost,DNS:upstream.test");

/** server-everything behind TLS, with the connection and HTTP version of each call. */
async function behindTls(name) {
  const [key, cert] = await Promise.all([readFile(pem(`${name}-key`)), readFile(pem(name))]);
  const [posts, sockets] = [[], []];
  const server = createSecureServer({ key, cert, allowHTTP1: true }, (incoming, outgoing) => {
    if (incoming.method === "POST") posts.push(`HTTP/${incoming.httpVersion} from ${incoming.socket.remotePort}`);
    relay(incoming, outgoing);
  });
  await once(server.on("connection", (socket) => sockets.push(socket)).listen(0, "127.0.0.1"), "listening");
  after(() => (server.close(), sockets.forEach((socket) => socket.destroy())));
  const { port } = server.address();
  return { port, posts, table: `[upstreams.test]\nurl = "https://localhost:${port}/mcp"\n` };
}

test("a private authority is trusted by `ca_file`, and calls share one HTTP/2 connection", async (t) => {
  const { table, posts } = await behindTls("signed");
  const call = await echo(t, await up(`${table}ca_file = "${pem("authority")}"`));
  await sleep(6000);
  await Promise.all([1, 2, 3].map(() => call("test_echo", { message: "again" })));
  assert.equal(new Set(posts).size, 1);
  assert.match(posts[0], /^HTTP\/2/);
  assert.match(await failure(await up(table)), /not trusted; set `ca_file`/);
});

test("a self-signed certificate is trusted by `ca_file`, but no other, and not for another name", async (t) => {
  const { table } = await behindTls("localhost");
  await echo(t, await up(`${table}ca_file = "${pem("localhost")}"`));
  assert.match(await failure(await up(table)), /not trusted; set `ca_file`/);
  assert.match(await failure(await up(`${table}ca_file = "${pem("authority")}"`)), /not trusted/);
  assert.match(await failure(await up(`${(await behindTls("elsewhere")).table}ca_file = "${pem("elsewhere")}"`)), /not valid for name/);
});

test("calls go through the proxy that the environment names", async (t) => {
  const [{ port }, { server, origin }, asked] = [await behindTls("signed"), await serve(), new Set()];
  server.on("request", (incoming, outgoing) => (asked.add(incoming.url), relay(incoming, outgoing)));
  server.on("connect", (incoming, socket) => {
    asked.add(`${incoming.url} as ${atob(incoming.headers["proxy-authorization"].split(" ")[1])}`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.on("error", () => {}).pipe(connectSocket(port, "127.0.0.1")).on("error", () => {}).pipe(socket);
  });
  const env = { HTTPS_PROXY: origin.replace("//", "//me:pw@"), http_proxy: origin };
  await echo(t, await up(`[upstreams.test]\nurl = "https://upstream.test/mcp"\nca_file = "${pem("authority")}"`, env));
  await echo(t, await up(`[upstreams.test]\nurl = "http://upstream.test/mcp"`, env));
  await echo(t, await up(`[upstreams.test]\nurl = "${everything.url}"`, env));
  assert.deepEqual([...asked], ["upstream.test:443 as me:pw", "http://upstream.test/mcp"]);
});

test("a server on HTTP+SSE asks, reports progress, keeps people apart and may restart", async (t) => {
  const server = await startEverything("sse");
  const gateway = await up(`[upstreams.test]\nurl = "http://127.0.0.1:${server.port}/sse"`);
  const sessions = new Set();
  for (const [subject, connect] of sdks) {
    const onElicit = async () => ({ action: "accept", content: { name: subject } });
    const { call } = await connected(t, gateway, "test_echo", { subject, connect, onElicit });
    assert.ok(text(await call("test_trigger-elicitation-request", {})).includes(subject));
    const progress = [];
    await call("test_trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress: (report) => progress.push(report.progress) });
    assert.deepEqual(progress.slice(0, 2), [1, 2]);
    sessions.add(text(await call("test_toggle-subscriber-updates", {})).match(/Started .* session (\S+)/)[1]);
  }
  assert.equal(sessions.size, sdks.length);

  const call = await echo(t, gateway);
  await server.stop();
  await startEverything("sse", server.port);
  await eventually(async () => /after\n.*state started again/.test(text(await call("test_echo", { message: "after" }))));
});

test("a server that closes its reply and expects polling is called once", async (t) => {
  const [{ server, origin }, transports] = [await serve(), new Map()];
  let runs = 0;
  server.on("request", async (incoming, outgoing) => {
    let transport = transports.get(incoming.headers["mcp-session-id"]);
    if (!transport) {
      const onsessioninitialized = (id) => transports.set(id, transport);
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, eventStore: new InMemoryEventStore(), retryInterval: 200, onsessioninitialized });
      const mcp = new McpServer({ name: "polled", version: "1" });
      mcp.registerTool("work", {}, async ({ closeSSEStream }) => {
        await sleep(50);
        closeSSEStream();
        await sleep(500);
        return { content: [{ type: "text", text: `Run ${++runs}.` }] };
      });
      await mcp.connect(transport);
    }
    await transport.handleRequest(incoming, outgoing);
  });
  const { call } = await connected(t, await up(`[upstreams.test]\nurl = "${origin}/mcp"`), "test_work");
  assert.equal(text(await call("test_work", {})), "Run 1.");
});

const pythonTables = {
  "mounted in a larger application": async () => `url = "${(await start(python("v1"), ["-B", pythonServer, "mounted"])).url}/mcp"`,
  "on HTTP+SSE": async () => `url = "${(await start(python("v1"), ["-B", pythonServer, "sse"])).url}/sse"`,
  "on stdio, of a version that crashes on an unknown method": async () => `command = "${python("old")}"\nargs = ["-B", "${pythonServer}", "stdio"]`,
};

for (const [title, table] of Object.entries(pythonTables)) {
  test(`a Python server ${title} gets objects that a host sent as text`, async (t) => {
    const { call } = await connected(t, await up(`[upstreams.test]\n${await table()}`), "test_order");
    const result = await call("test_order", { item: '{"name": "pens", "count": 2}', gift: '{"name": "ink", "count": 1}' });
    assert.equal(text(result), "2 pens, with ink");
  });
}
