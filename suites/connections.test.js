// People connect their own accounts at a real FastMCP server, in Chromium.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import path from "node:path";
import { test } from "node:test";

import * as v2 from "@modelcontextprotocol/client";

import { button, newPage, photograph, signInByLink } from "./browser.js";
import { decline, sdks } from "./clients.js";
import { built, eventually, serve, start, up } from "./support.js";

const text = (result) => result.content[0].text;

/** A gateway to which a new FastMCP server has been added as `notes`. */
async function gatewayWithNotes(transport = "http") {
  const script = path.join(import.meta.dirname, "python/hosted.py");
  const hosted = await start(built("../tools/python-fastmcp/bin/python"), [script, transport]);
  const gateway = await up();
  const endpoint = `${hosted.url}/${transport === "sse" ? "sse" : "mcp"}`;
  assert.match(await gateway.command("add", "notes", endpoint, "--no-ask"), /oauth = \{\}/);
  await eventually(async () => (await fetch(new URL("/.well-known/oauth-protected-resource/mcp/notes", gateway.url))).ok);
  const endAccessTokens = async () => (await fetch(`${hosted.url}/test/end-access-tokens`, { method: "POST" })).json();
  return { ...gateway, endAccessTokens };
}

async function signedIn(t, gateway, ...flags) {
  const page = await newPage(t);
  await signInByLink(page, await gateway.command("login-link", "--sub", ...flags));
  return page;
}

async function connectAs(page, account) {
  await button(page, "Connect").click();
  await page.locator("[name=name]").fill(account);
  await button(page, "Authorize").click();
  await page.getByText("Connected", { exact: true }).waitFor();
}

for (const transport of ["http", "sse"]) {
  test(`two people connect over ${transport}, and each is seen as themselves`, async (t) => {
    const gateway = await gatewayWithNotes(transport);
    const people = [];
    for (const [name, [, connect]] of [["ann", sdks[0]], ["bob", sdks[2]]]) {
      const [page, agent] = [await signedIn(t, gateway, name), await connect(gateway.url, await gateway.token("--sub", name), decline)];
      t.after(() => agent.client.close());
      const whoami = () => agent.call("notes_whoami", {});
      await page.goto((await whoami())._meta["countersign/connect"].url);
      await photograph(page, "connect");
      await connectAs(page, `${name}@notes.example`);
      await photograph(page, "connections");
      people.push({ page, whoami });
    }
    const names = async () => (await Promise.all(people.map(({ whoami }) => whoami()))).map(text);
    const both = ["ann@notes.example", "bob@notes.example"];
    assert.deepEqual(await names(), both);
    assert.deepEqual(await gateway.endAccessTokens(), both);
    assert.deepEqual(await names(), both);

    await button(people[0].page, "Disconnect").click();
    await people[0].page.getByText("Not connected").waitFor();
    assert.deepEqual(await gateway.endAccessTokens(), ["bob@notes.example"]);
    const [ann, bob] = await names();
    assert.match(ann, /none is connected/);
    assert.equal(bob, "bob@notes.example");
  });
}

test("an SDK that can show a page has its call answered once the person has connected", async (t) => {
  const gateway = await gatewayWithNotes();
  const operator = await signedIn(t, gateway, "root", "--role", "admin");
  await operator.goto(new URL("/console/servers", gateway.url).href);
  await operator.getByText("Nobody has connected yet").waitFor();
  await photograph(operator, "servers-unconnected");

  for (const [name, mode] of [["legacy", "legacy"], ["modern", { pin: "2026-07-28" }]]) {
    const page = await signedIn(t, gateway, name);
    const client = new v2.Client({ name, version: "1" }, { capabilities: { elicitation: { url: {} } }, versionNegotiation: { mode } });
    let visit;
    client.setRequestHandler("elicitation/create", ({ params }) => {
      visit = page.goto(params.url).then(() => connectAs(page, name));
      return { action: "accept" };
    });
    const headers = { Authorization: `Bearer ${await gateway.token("--sub", name)}` };
    await client.connect(new v2.StreamableHTTPClientTransport(new URL(gateway.url), { requestInit: { headers } }));
    t.after(() => client.close());
    assert.equal(text(await client.callTool({ name: "notes_whoami", arguments: {} })), name);
    await visit;
  }
});

test("after a host's consent, the person connects and then goes on to the host", async (t) => {
  const [gateway, host] = [await gatewayWithNotes(), await serve()];
  host.server.on("request", (_, response) => response.end("Back at the host."));
  const post = async (route, body, headers) => (await fetch(new URL(route, gateway.url), { method: "POST", body, headers })).json();
  const metadata = { client_name: "A host", redirect_uris: [host.origin], token_endpoint_auth_method: "none" };
  const { client_id } = await post("/oauth/register", JSON.stringify(metadata), { "content-type": "application/json" });
  const code_verifier = "v".repeat(43);
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const query = new URLSearchParams({ client_id, response_type: "code", code_challenge, code_challenge_method: "S256" });

  const page = await signedIn(t, gateway, "ann");
  await page.goto(new URL(`/oauth/authorize?${query}`, gateway.url).href);
  await button(page, "Allow").click();
  await page.getByText("You can skip any of them").waitFor();
  await photograph(page, "offer");
  await connectAs(page, "ann@notes.example");
  await page.getByRole("button", { name: "Continue to" }).click();
  await page.getByText("Back at the host.").waitFor();

  const code = new URL(page.url()).searchParams.get("code");
  const tokens = await post("/oauth/token", new URLSearchParams({ grant_type: "authorization_code", client_id, code, code_verifier }));
  const agent = await sdks[0][1](gateway.url, tokens.access_token, decline);
  t.after(() => agent.client.close());
  assert.equal(text(await agent.call("notes_whoami", {})), "ann@notes.example");
});
