// The chat page when things are many, narrow or away: behind a proxy, with more tools than a model is shown.

import assert from "node:assert/strict";
import { test } from "node:test";

import { button, newPage, photograph, signInByLink } from "./browser.js";
import { LONG_NAME, call, card, finished, ollama, say } from "./chat.js";
import { decline, sdks } from "./clients.js";
import { startProxy } from "./proxy.js";
import { built, eventually, up } from "./support.js";

const proxy = await startProxy();
const fixture = JSON.stringify([built("examples/fixture"), "stdio", "modern"]);
const gateway = await up(`public_url = "${proxy.origin}"\nupstreams.test.command = ${fixture}`, { OLLAMA_HOST: ollama.origin });
proxy.target = new URL(gateway.url).origin;

async function open(t, person) {
  const page = await newPage(t);
  await signInByLink(page, await gateway.command("login-link", "--sub", person));
  await eventually(async () => {
    await page.goto(`${proxy.origin}/console/agent/`);
    return page.locator(".welcome summary", { hasText: "test" }).count();
  });
  return page;
}

async function assertInView(page, locator) {
  const [{ x, y, width, height }, view] = [await locator.boundingBox(), page.viewportSize()];
  assert.ok(x >= 0 && y >= 0 && x + width <= view.width && y + height <= view.height, `it is at ${x}, ${y}`);
}

test("many conversations scroll, page and can be searched, on a phone too", async (t) => {
  const { client, call: use } = await sdks[0][1](gateway.url, await gateway.token("--sub", "many"), decline);
  t.after(() => client.close());
  for (let number = 1; number <= 105; number++) await use("agent_chat", { message: `Topic ${number}.` });
  const page = await open(t, "many");
  await page.setViewportSize({ width: 1280, height: 800 });
  const topic = (number) => page.getByRole("link", { name: `Topic ${number}.` });
  assert.ok((await topic(105).boundingBox()).height >= 30);
  await photograph(page, "chat-many");
  for (const newest of [55, 5]) {
    await page.getByRole("link", { name: "Older" }).click();
    await topic(newest).waitFor();
  }
  await topic(1).click();
  await finished(page, "Done.");

  await page.setViewportSize({ width: 390, height: 700 });
  await page.getByText("Conversations", { exact: true }).click();
  await page.getByLabel("Search conversations").fill("topic 10");
  await page.keyboard.press("Enter");
  const [first, second] = [await topic(105).boundingBox(), await topic(104).boundingBox()];
  assert.ok(second.x === first.x && second.y > first.y);
  assert.equal(await page.locator("#list a.clipped").count(), 7);
});

test("a restart behind a proxy is shown in view, keeps the message, and ends by itself", async (t) => {
  const page = await open(t, "restart");
  await say(page, "Hello", ["A long reply.\n\n".repeat(60)]);
  await finished(page, "A long reply.");
  const warning = page.getByText("Not connected");
  await gateway.restart(async () => {
    await warning.waitFor();
    await assertInView(page, warning);
    await say(page, "Still there?", ["Yes."]);
    await page.getByRole("alert").waitFor();
    assert.equal(await page.getByLabel("Message").inputValue(), "Still there?");
  });
  await warning.waitFor({ state: "hidden" });
  await button(page, "Send").click();
  await finished(page, "Yes.");
});

test("an empty reply is an error with Try again, and a repeated notice is shown each time", async (t) => {
  const page = await open(t, "empty");
  await say(page, "Hello", [], ["Hello again."]);
  await page.getByText("The model gave an empty reply").waitFor();
  await button(page, "Try again").click();
  await finished(page, "Hello again.");
  await say(page, "And again", ["Once more."]);
  await finished(page, "Once more.");
  assert.equal(await page.getByText("most relevant of").count(), 2);
});

test("Send stays on a narrow screen, and a reload keeps the draft", async (t) => {
  const page = await open(t, "narrow");
  await page.setViewportSize({ width: 390, height: 700 });
  const draft = `/srv/${"a_long_folder_name/".repeat(20)}`;
  await page.getByLabel("Model").selectOption(LONG_NAME);
  await page.getByLabel("Message").fill(draft);
  await assertInView(page, button(page, "Send"));
  await page.reload();
  assert.equal(await page.getByLabel("Message").inputValue(), draft);
});

test("when Ollama comes back, the picker takes the warning's place", async (t) => {
  ollama.isDown = true;
  t.after(() => (ollama.isDown = false));
  const page = await open(t, "patient");
  const warning = page.locator("#no-models");
  assert.equal(await warning.locator("code").first().innerText(), "ollama serve");
  await say(page, "Hello");
  await page.locator("#thread code", { hasText: "ollama serve" }).waitFor();
  ollama.isDown = false;
  await page.getByLabel("Model").waitFor();
  assert.equal(await warning.count(), 0);
});

test("an editor keeps its focus while another card streams, and never rounds a number", async (t) => {
  const page = await open(t, "typist");
  await say(page, "test_slow and test_echo", [call("test_slow", { ms: 100, beats: 600 }), call("test_echo", { text: "a" })]);
  await button(page, "Run").first().click();
  await card(page, "running").getByText("[1").waitFor();
  await card(page, "pending").getByRole("button", { name: "Edit" }).click();
  const [editor, typed] = [card(page, "pending").getByLabel("Arguments, as JSON"), '{"text": "a", "count": 12345678901234567890123}'];
  await editor.fill("");
  await page.keyboard.type(typed, { delay: 30 });
  assert.equal(await editor.inputValue(), typed);
  await button(page, "Save as a new command").click();
  await page.getByRole("alert").locator("code", { hasText: "12345678901234567890123" }).waitFor();
  await button(page, "Stop").click();
  await card(page, "cancelled").getByText("It was stopped").waitFor();
});
