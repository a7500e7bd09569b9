// Two people go from a sentence each to an exchanged contact, in Chromium and through an agent.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, newPage, photograph, signInByLink } from "./browser.js";
import { decline, sdks } from "./clients.js";
import { up } from "./support.js";

const { url, command, token } = await up();
const [[, connect]] = sdks;

const tab = (page, name) => page.getByRole("navigation", { name: "Intents" }).getByRole("link", { name }).click();

async function arrive(t, name, sentence) {
  const page = await newPage(t);
  await signInByLink(page, await command("login-link", "--sub", name, "--email", `${name}@example.org`));
  await page.getByRole("link", { name: "Intents" }).click();
  await page.getByLabel("What you seek or offer").fill(sentence);
  await button(page, "Save").click();
  await page.locator("article", { hasText: sentence }).waitFor();
  return page;
}

test("on the page, one asks and the other accepts", async (t) => {
  const ann = await arrive(t, "ann", "Seeking a Rust mentor");
  const ben = await arrive(t, "ben", "Happy to mentor in <b>Rust</b>");
  await arrive(t, "cat", "Need a Rust mentor too");
  await photograph(ann, "intents");

  await tab(ann, "Matches");
  await ann.getByText("One of you seeks, and the other offers.").waitFor();
  assert.deepEqual(await ann.locator("article h2").allInnerTexts(), ["ben", "cat"]);
  await ann.locator("article", { hasText: "too" }).getByRole("button", { name: "Dismiss" }).click();
  await ann.getByText("Dismissed (1)").waitFor();
  await ann.getByText("Ask to meet").click();
  await ann.getByLabel("Your note").fill("Could we talk on <i>Friday</i>?");
  await photograph(ann, "intents-matches");
  await button(ann, "Send the request").click();
  await ann.getByText("You asked ben").waitFor();

  await ben.reload();
  await tab(ben, "Introductions 1");
  await ben.getByText("Could we talk on <i>Friday</i>?").waitFor();
  assert.ok(!(await ben.content()).includes("ann@example.org"));
  await photograph(ben, "intents-introductions");
  await ben.getByLabel("How they can reach you").fill("Room 9");
  await button(ben, "Accept").click();
  await ben.getByText("ann@example.org").waitFor();
  await ann.reload();
  await ann.getByText("Room 9").waitFor();
});

test("an intent is edited, archived and restored", async (t) => {
  const page = await arrive(t, "dan", "Selling a tuba");
  const card = page.locator("article");
  await card.getByText("Edit").click();
  await card.getByLabel("What you seek or offer").fill("Lending a tuba");
  await card.getByLabel("Hide it from everyone").check();
  await card.getByRole("button", { name: "Save" }).click();
  await card.getByText("Visible to only you").waitFor();
  await button(page, "Archive").click();
  await card.waitFor({ state: "detached" });
  await page.getByRole("link", { name: "Show archived ones" }).click();
  await button(page, "Restore").click();
  await page.getByRole("link", { name: "Show archived ones" }).waitFor();
  assert.match(await card.innerText(), /Lending a tuba/);
});

test("two agents do the same with their own readings", async (t) => {
  async function agent(name, intent) {
    const { client, call } = await connect(url, await token("--sub", name, "--org", "lab"), decline);
    t.after(() => client.close());
    // The SDK then checks each result against its tool's output schema.
    await client.listTools();
    const use = async (tool, input = {}) => (await call(`intent_${tool}`, input)).structuredContent;
    await use("extract_intent", { fullInputText: "Yes, post that", conversationHistory: "…", intents: [intent] });
    return use;
  }
  const eve = await agent("eve", { payload: "Need GPUs to train a model", stance: "seeks", counterpart: "We have spare compute" });
  const fay = await agent("fay", { payload: "Our cluster has spare compute", stance: "offers" });
  const [{ subject }] = (await eve("discover_matches")).matches;
  await eve("request_introduction", { subject, note: "May I use it this week?", contact: "eve@example.org" });
  const [{ id }] = (await fay("list_introductions")).introductions;
  assert.equal((await fay("answer_introduction", { id, accept: true, contact: "Room 2" })).contact, "eve@example.org");
  assert.equal((await eve("list_introductions")).introductions[0].contact, "Room 2");
});
