// Published servers behind the gateway, from clients of both eras.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";

import { decline, sdks } from "./clients.js";
import { eventually, installed, scratch, start, up } from "./support.js";

const startEverything = (PORT) =>
  start(process.execPath, ["--import", path.join(import.meta.dirname, "loopback.js"), installed("mcp-server-everything"), "streamableHttp"], { env: { PORT } });

const everything = await startEverything("0");
const share = await scratch();
const { url, token } = await up(`
  [upstreams.everything]
  url = "${everything.url}"

  [upstreams.files]
  command = ["${installed("mcp-server-filesystem")}", "${share}"]

  [[rules]]
  tools = "files_write_file"
  unless = { argument = "path", within = "${share}" }
  decision = "deny"
`);

async function connected(t, connect, onElicit = decline, ...flags) {
  const connection = await connect(url, await token("--sub", t.name, ...flags), onElicit);
  t.after(() => connection.client.close());
  return connection;
}

const text = (result) => result.content.map((block) => block.text).join("\n");

for (const [title, connect] of sdks) {
  test(`server-everything from ${title}`, async (t) => {
    const { client, call } = await connected(t, connect, async () => ({ action: "accept", content: { name: "Answered" } }));
    await client.listTools();
    assert.match(text(await call("everything_get-sum", { a: "2", b: 3 })), /is 5/);
    assert.ok((await call("everything_get-structured-content", { location: "Chicago" })).structuredContent.conditions);
    assert.match(text(await call("everything_trigger-elicitation-request", {})), /Answered/);

    const progress = [];
    await call("everything_trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress: (report) => progress.push(report.progress) });
    assert.deepEqual(progress.slice(0, 2), [1, 2]);

    const { messages } = await client.getPrompt({ name: "everything_args-prompt", arguments: { city: "Oslo" } });
    assert.match(messages[0].content.text, /Oslo/);
    const ref = { type: "ref/prompt", name: "everything_completable-prompt" };
    assert.deepEqual((await client.complete({ ref, argument: { name: "department", value: "Eng" } })).completion.values, ["Engineering"]);

    const [{ uri }] = (await client.listResources()).resources;
    const [{ uriTemplate }] = (await client.listResourceTemplates()).resourceTemplates;
    for (const wanted of [uri, uriTemplate.replace(/\{.*\}/, "1")]) {
      assert.equal((await client.readResource({ uri: wanted })).contents[0].uri, wanted);
    }
  });

  test(`server-filesystem from ${title}`, async (t) => {
    const { client, call } = await connected(t, connect);
    const names = async (client) => (await client.listTools({}, { cacheMode: "bypass" })).tools.map((tool) => tool.name);
    await eventually(async () => (await names(client)).includes("files_write_file"));

    const file = path.join(share, `${title}.txt`);
    await call("files_write_file", { path: file, content: "é\nline" });
    assert.equal(await readFile(file, "utf8"), "é\nline");
    assert.equal(text(await call("files_read_text_file", { path: file })), "é\nline");
    assert.match(text(await call("files_write_file", { path: `${share}/../escaped`, content: "" })), /A rule .* denies/);

    const reader = await names((await connected(t, connect, decline, "--scope", "files:read")).client);
    assert.ok(reader.includes("files_read_text_file") && !reader.includes("files_write_file"));
  });
}

test("a restart of server-everything loses its sessions and no caller", async (t) => {
  const { call } = await connected(t, sdks[0][1]);
  await call("everything_echo", { message: "before" });
  await everything.stop();
  await startEverything(new URL(everything.url).port);
  await eventually(async () => /after/.test(text(await call("everything_echo", { message: "after" }))));
});
