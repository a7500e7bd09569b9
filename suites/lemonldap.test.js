// A second real provider, LemonLDAP::NG: signing in, consent, refreshing, a role's approval and `doctor`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

import { button, newPage, photograph } from "./browser.js";
import { startPortal } from "./lemonldap.js";
import { oauthStore } from "./oauth-store.js";
import { up } from "./support.js";

const ISSUER = "http://127.0.0.1:19876/";
// LemonLDAP::NG does not decode a secret in the Basic header.
const SECRET = "a+secret/with=signs";
const TOKEN_SECONDS = 3;

const gateway = (secret) => up(`
  oauth.access_token_seconds = ${TOKEN_SECONDS}
  rules = [{ tools = "feedback_send_feedback", decision = "ask", approver_roles = ["timelords"] }]
  [sign_in]
  issuer = "${ISSUER}"
  client_id = "countersign"
  client_secret = "${secret}"
  allow.groups = 'users'
  claims.roles = "groups"
`);
const { url, command, reconfigure } = await gateway(SECRET);
const origin = new URL(url).origin;
await startPortal(ISSUER, { id: "countersign", secret: SECRET, redirectUri: `${origin}/console/sign-in/callback` });

async function signIn(page, account) {
  await page.locator("#userfield").fill(account);
  await page.locator("#passwordfield").fill(account);
  await page.locator("#passwordfield").press("Enter");
}

test("a host signs in and refreshes, and someone with the role approves its call", async (t) => {
  const [page, authProvider] = [await newPage(t), oauthStore("A host")];
  const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
  const [first, client] = [transport(), new Client({ name: "host", version: "1" })];
  await assert.rejects(new Client({ name: "host", version: "1" }).connect(first), UnauthorizedError);
  await page.goto(authProvider.authorizationUrl().href);
  await signIn(page, "rtyler");
  await button(page, "Allow").click();
  await page.getByText("Connected.").waitFor();
  await first.finishAuth(new URL(page.url()).searchParams);
  await client.connect(transport());
  t.after(() => client.close());

  const before = authProvider.tokens().refresh_token;
  await sleep(TOKEN_SECONDS * 1000);
  const held = await client.callTool({ name: "feedback_send_feedback", arguments: { feedback: "It works." } });
  assert.notEqual(authProvider.tokens().refresh_token, before);

  const { id, url: link } = held._meta["countersign/approval"];
  await page.goto(link);
  await page.getByText("timelords").first().waitFor();
  assert.equal(await button(page, "Approve").count(), 0);
  const approver = await newPage(t);
  await approver.goto(link);
  await signIn(approver, "dwho");
  await button(approver, "Approve").click();
  const result = await client.callTool({ name: "gateway_await_approval", arguments: { approval_id: id } });
  assert.equal(result._meta["countersign/approval"].state, "completed");

  // Signing out at the provider ends its refresh token, for which it gives no reason.
  await page.goto(`${ISSUER}?logout=1`);
  await sleep(TOKEN_SECONDS * 1000);
  await assert.rejects(client.listTools(), UnauthorizedError);
});

test("doctor passes this set-up, says what it cannot check, and fails a wrong secret", async () => {
  const report = await command("doctor");
  assert.match(report, /ok +sign-in at .* it knows the client/);
  assert.match(report, /warn +sign-in at .* does not check the redirect URI before a sign-in/);
  const other = await gateway("wrong");
  await assert.rejects(other.command("doctor"), ({ stdout }) => /FAIL +sign-in at .*client_secret/.test(stdout));
});

test("a list of domains is told that no email address is verified", async (t) => {
  await reconfigure((config) => config.replace("groups = 'users'", "domains = 'badwolf.org'"));
  const page = await newPage(t);
  await page.goto(`${origin}/console`);
  await signIn(page, "msmith");
  await page.getByText("does not say whether its email address is verified").waitFor();
  await photograph(page, "refused-unverified");
});
