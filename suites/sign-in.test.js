// From a bare URL to a tool call: the official SDKs, a real OpenID provider, and Chromium as the person.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import Provider from "oidc-provider";

import { button, newPage, photograph } from "./browser.js";
import { oauthStore } from "./oauth-store.js";
import { serve, up } from "./support.js";

const TOKEN_SECONDS = 7;
const provider = await serve();
const { url, command } = await up(`
  oauth.access_token_seconds = ${TOKEN_SECONDS}
  rules = [{ tools = "feedback_send_feedback", decision = "ask" }]
  toolsets.reading = { tools = "feedback_*", effect = "reads" }
  [sign_in]
  issuer = "${provider.origin}"
  client_id = "countersign"
  client_secret = "a secret"
  allow.domains = ["example.org"]
`);
const origin = new URL(url).origin;

const departed = new Set();
const oidc = new Provider(provider.origin, {
  clients: [{
    client_id: "countersign",
    client_secret: "a secret",
    redirect_uris: [`${origin}/console/sign-in/callback`],
    grant_types: ["authorization_code", "refresh_token"],
  }],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  rotateRefreshToken: true,
  findAccount: (_, sub) => departed.has(sub) ? undefined : { accountId: sub, claims: () => ({ sub, email: sub, email_verified: true }) },
});
provider.server.on("request", oidc.callback());

async function signIn(page, login) {
  await page.locator("[name=login]").fill(login);
  await page.locator("[name=password]").fill("any");
  await button(page, "Sign-in").click();
  await button(page, "Continue").click();
}

const capabilities = { elicitation: { url: {} } };
const sdkV2 = (mode) => ({
  client: () => new v2.Client({ name: "v2", version: "1" }, { capabilities, versionNegotiation: { mode } }),
  Transport: v2.StreamableHTTPClientTransport,
  Unauthorized: v2.UnauthorizedError,
  finish: (transport, parameters) => transport.finishAuth(parameters),
  elicitation: "elicitation/create",
});
const sdks = {
  v1: {
    client: () => new Client({ name: "v1", version: "1" }, { capabilities }),
    Transport: StreamableHTTPClientTransport,
    Unauthorized: UnauthorizedError,
    finish: (transport, parameters) => transport.finishAuth(parameters.get("code")),
    elicitation: ElicitRequestSchema,
  },
  "v2-legacy": sdkV2("legacy"),
  "v2-modern": sdkV2({ pin: "2026-07-28" }),
};

for (const [name, sdk] of Object.entries(sdks)) {
  test(`TypeScript ${name} signs in, refreshes, shows an approval's link, and loses access with its person`, async (t) => {
    const [page, authProvider, person] = [await newPage(t), oauthStore(`TypeScript ${name}`), `${name}@example.org`];
    const transport = () => new sdk.Transport(new URL(url), { authProvider });
    const first = transport();
    await assert.rejects(sdk.client().connect(first), sdk.Unauthorized);

    await page.goto(authProvider.authorizationUrl().href);
    await signIn(page, person);
    await page.getByText(authProvider.redirectUrl).waitFor();
    await photograph(page, "consent");
    await button(page, "Allow").click();
    await page.getByText("Connected.").waitFor();
    await sdk.finish(first, new URL(page.url()).searchParams);

    const client = sdk.client();
    client.setRequestHandler(sdk.elicitation, async ({ params }) => {
      await page.goto(params.url);
      await page.getByText(`TypeScript ${name} (a program on your computer)`).waitFor();
      await button(page, "Approve").click();
      return { action: "accept" };
    });
    await client.connect(transport());
    t.after(() => client.close());
    await client.listTools();

    const before = authProvider.tokens().refresh_token;
    await sleep(TOKEN_SECONDS * 1000);
    const search = () => client.callTool({ name: "feedback_search_feedback", arguments: {} });
    // Each of these refreshes by itself, with the same token.
    for (const result of await Promise.all([search(), search(), search()])) {
      assert.deepEqual(result.structuredContent.items, []);
    }
    assert.notEqual(authProvider.tokens().refresh_token, before);

    const sent = await client.callTool({ name: "feedback_send_feedback", arguments: { feedback: "It works." } });
    const [item] = (await search()).structuredContent.items;
    assert.deepEqual([item.id, item.realm, item.user], [sent.structuredContent.id, provider.origin, person]);
    // The call can return while the page that approved it is still loading.
    await page.getByText("Approved by").waitFor();
    await page.goto(`${origin}/console/clients`);
    await photograph(page, "clients");

    departed.add(person);
    await sleep(TOKEN_SECONDS * 1000);
    await assert.rejects(search(), sdk.Unauthorized);
  });
}

test("a toolset's bare URL leads to a token for that toolset alone", async (t) => {
  const [sdk, page, authProvider] = [sdks["v2-modern"], await newPage(t), oauthStore("A reader")];
  const transport = () => new sdk.Transport(new URL(`${url}/reading`), { authProvider });
  const first = transport();
  await assert.rejects(sdk.client().connect(first), sdk.Unauthorized);
  await page.goto(authProvider.authorizationUrl().href);
  await signIn(page, "reader@example.org");
  await page.getByText("only with the tools in the toolset reading").waitFor();
  await button(page, "Allow").click();
  await page.getByText("Connected.").waitFor();
  await sdk.finish(first, new URL(page.url()).searchParams);

  const client = sdk.client();
  await client.connect(transport());
  t.after(() => client.close());
  assert.deepEqual((await client.callTool({ name: "feedback_search_feedback", arguments: {} })).structuredContent.items, []);
  const elsewhere = await command("tools", "--url", url, "--token", authProvider.tokens().access_token);
  assert.ok(elsewhere.includes("feedback_search_feedback") && !elsewhere.includes("feedback_send_feedback"));
});

test("someone who is not on the list is told so, and can use another account", async (t) => {
  const page = await newPage(t);
  await page.goto(`${origin}/console`);
  await signIn(page, "someone@other.example");
  assert.match(await page.locator("main").innerText(), /not on the list/);
  await photograph(page, "refused");
  await page.getByRole("link", { name: "Use another account" }).click();
  await signIn(page, "someone@example.org");
  await button(page, "Sign out").waitFor();
});

test("doctor finds the provider in order", async () => {
  assert.match(await command("doctor"), /ok +sign-in at .* it knows the client/);
});
