// The main job through the gateway, with the official SDKs and MCP Inspector.

import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { decline, sdks } from "./clients.js";
import { built, eventually, installed, run, scratch, start, up } from "./support.js";

const { url, token } = await up();

for (const [title, connect] of sdks) {
  test(title, async (t) => {
    const { client, call, name } = await connect(url, await token("--sub", title), decline);
    t.after(() => client.close());
    assert.match(client.getInstructions(), /send_feedback/);
    // Once they have the list, the SDKs check every result against its output schema.
    const { tools } = await client.listTools();
    assert.ok(tools.some((tool) => tool.name === "feedback_send_feedback"));

    const { id } = (await call("feedback_send_feedback", { feedback: "The export crashed." })).structuredContent;
    const item = await eventually(async () => {
      const { items } = (await call("feedback_search_feedback", {})).structuredContent;
      return items.find((item) => item.analysis);
    });
    assert.deepEqual([item.id, item.analysis.sentiment, item.client], [id, "negative", name]);
    assert.equal((await call("feedback_update_feedback", { id, status: "resolved" })).structuredContent.status, "resolved");
    assert.equal((await call("feedback_get_feedback_summary", {})).structuredContent.total, 1);
    assert.equal((await call("feedback_reanalyse_feedback", {})).structuredContent.queued, 0);
    assert.equal((await call("feedback_send_feedback", { feedback: " " })).isError, true);
  });
}

for (const [version, mode, protocol] of [["v1", "legacy", "2025-11-25"], ["v2", "legacy", "2025-11-25"], ["v2", "auto", "2026-07-28"]]) {
  test(`Python ${version}, ${mode}`, async () => {
    const python = built(`../tools/python-${version}/bin/python`);
    const env = { MCP_URL: url, MCP_TOKEN: await token("--sub", `python ${version} ${mode}`), MCP_MODE: mode };
    const { stdout } = await run(python, ["-B", path.join(import.meta.dirname, `python/${version}.py`)], { env });
    assert.deepEqual(JSON.parse(stdout), { protocol, sentiment: "negative", total: 1 });
  });
}

test("on a terminal, up prints a line whose token works, and it ends with the terminal", async (t) => {
  const terminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", built("countersign"), "up", "--listen", "0"];
  const options = { env: { PATH: process.env.PATH, COUNTERSIGN_DATA_DIR: await scratch() }, ready: /(claude mcp add .*")\s/ };
  const { url: line, stop } = await start(built("../tools/python-v1/bin/python"), terminal, options);
  const [, url, token] = line.match(/^claude mcp add --transport http countersign (\S+) --header "Authorization: Bearer (eyJ\S+)"$/);
  const { client } = await sdks[0][1](url, token, decline);
  t.after(() => client.close());
  assert.ok((await client.listTools()).tools.length > 0);

  await stop();
  await eventually(() => fetch(url).then(() => false, () => true));
});

for (const era of ["legacy", "modern"]) {
  test(`Inspector finds nothing to warn of, ${era}`, async () => {
    const flags = ["--cli", url, "--protocol-era", era, "--header", `Authorization: Bearer ${await token("--sub", "u")}`];
    const env = { PATH: process.env.PATH, HOME: await scratch(), MCP_INSPECTOR_SECRET_STORE: "memory" };
    const { stdout, stderr } = await run(installed("mcp-inspector"), [...flags, "--method", "tools/list", "--strict"], { env });
    assert.ok(JSON.parse(stdout).tools.length > 0);
    assert.equal(stderr, "");
  });
}
