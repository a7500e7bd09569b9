// The chat page in Chromium: a scripted model, and the shipped example's folder behind the gateway.

import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";

import { button, newPage, photograph, signInByLink } from "./browser.js";
import { asked, call, card, finished, ollama, say } from "./chat.js";
import { built, eventually, installed, scratch, start, up } from "./support.js";

const folder = await scratch();
await writeFile(path.join(folder, "notes.md"), "# Trip\n\n- Book the ferry\n- <img src=http://127.0.0.1:1/x.png> Pack boots\n");
const drupal = await start(built("examples/fixture"), ["drupal"]);
const example = await readFile(path.join(import.meta.dirname, "../deploy/examples/folder/countersign.toml"), "utf8");
const PATH = `${installed("")}:${process.env.PATH}`;
const { command } = await up(`${example}\n[upstreams.test]\ncommand = ["${built("examples/fixture")}", "stdio", "modern"]`, {
  PATH,
  FOLDER: folder,
  OLLAMA_HOST: ollama.origin.replace("http://", ""),
  DRUPAL_BASE_URL: drupal.url,
  DRUPAL_SERVICE_ACCOUNT_KEY: "TEST-SERVICE-KEY",
});

const runs = async (tool) => (await command("audit", "--json", "--tool", tool)).split("\n").filter((row) => row.includes('"outcome":"ok"') && row.includes("tools/call")).length;

async function open(t) {
  const page = await newPage(t);
  await signInByLink(page, await command("login-link", "--sub", "alice@example.org"));
  await eventually(async () => {
    await page.goto(new URL("/console/agent/", page.url()).href);
    return page.locator(".welcome summary", { hasText: "files" }).count();
  });
  return page;
}

test("a reply streams, a double click runs once, and text stays text", async (t) => {
  const page = await open(t);
  await page.locator("summary", { hasText: "files" }).click();
  await photograph(page, "chat-empty");
  await page.getByLabel("Model").selectOption("large:70b");

  const pause = Promise.withResolvers();
  const block = `<command>\ntool: files_read_text_file\nparameters: {"path": "${folder}/notes.md"}\ndescription: Read the notes\n</command>`;
  await say(page, "What is in <b>notes.md</b>?", ["I will **read** it.\n", block.slice(0, 30), pause.promise, block.slice(30)], [
    "Two things are left:\n\n1. Book the **ferry**\n2. Pack boots ![x](http://127.0.0.1:1/y.png) <script>alert(1)</script>",
  ]);
  await page.locator("[aria-busy] strong", { hasText: "read" }).waitFor();
  assert.doesNotMatch(await page.locator("#thread").innerText(), /command|tool:/);
  pause.resolve();
  await card(page, "pending").waitFor();
  assert.equal(asked.at(-1).model, "large:70b");
  await photograph(page, "chat-pending");

  await button(page, "Run").dblclick();
  await card(page, "completed").getByText("Book the ferry").waitFor();
  await finished(page, "Two things are left");
  assert.equal(await page.locator("#thread :is(img, script, b)").count(), 0);
  await photograph(page, "chat-result");
  await page.reload();
  await card(page, "completed").waitFor();
  assert.equal(await eventually(() => runs("files_read_text_file")), 1);
});

test("Cancel runs nothing, and one click runs an edited command that a rule holds", async (t) => {
  const page = await open(t);
  const file = path.join(folder, "list.txt");
  await say(page, "Write a list", [call("files_write_file", { path: file, content: "milk" })], ["Written."]);
  await button(page, "Cancel").click();
  await card(page, "cancelled").waitFor();
  await assert.rejects(readFile(file));

  await button(page, "Edit").click();
  await page.getByLabel("Arguments, as JSON").fill("{");
  await button(page, "Save as a new command").click();
  await page.getByRole("alert").getByText("not a JSON object").waitFor();
  await page.getByLabel("Arguments, as JSON").fill(JSON.stringify({ path: file, content: "oats" }));
  await button(page, "Save as a new command").click();
  await button(page, "Run").click();
  await finished(page, "Written.");
  assert.equal(await readFile(file, "utf8"), "oats");
  assert.match(await command("audit", "--json"), /approval\/approve/);
});

test("a failure is shown, and Retry runs a new command", async (t) => {
  const page = await open(t);
  await say(page, "List the plans", [call("files_list_directory", { path: path.join(folder, "plans") })], ["It is not there."], ["It is empty."]);
  await button(page, "Run").click();
  await card(page, "error").getByText("ENOENT").waitFor();
  await finished(page, "It is not there.");
  await photograph(page, "chat-error");
  await mkdir(path.join(folder, "plans"));
  await button(page, "Retry").click();
  await finished(page, "It is empty.");
  assert.deepEqual([await card(page, "error").count(), await card(page, "completed").count()], [1, 1]);
});

test("a reload in the middle of a run picks it up, and Stop ends another", async (t) => {
  const page = await open(t);
  await say(page, "Take your time", [call("test_slow", { ms: 1000, beats: 7 })], ["That took a while.", call("test_slow", { ms: 600000 })]);
  await button(page, "Run").click();
  await card(page, "running").getByText("[1").waitFor();
  await page.reload();
  await card(page, "running").getByText("[3").waitFor();
  await photograph(page, "chat-running");
  await finished(page, "That took a while.");
  assert.equal(await eventually(() => runs("test_slow")), 1);

  await button(page, "Run").click();
  await button(page, "Stop").click();
  await card(page, "cancelled").getByText("It was stopped").waitFor();
});

test("a request for an announcement ends at its draft's edit link", async (t) => {
  const page = await open(t);
  const announcement = { title: "New GPU nodes", body: "Eight more nodes open on Monday.", tags: ["gpu"] };
  await say(page, "Announce the new GPU nodes", [call("drupal_create_announcement", announcement)], ["Here is the preview."], ["Saved as a draft."]);
  await button(page, "Run").click();
  await finished(page, "Here is the preview.");
  assert.ok(asked.at(-2).tools.some((tool) => tool.function.name === "drupal_create_announcement"));
  await photograph(page, "chat-preview");
  await button(page, "Confirm").click();
  await finished(page, "Saved as a draft.");
  assert.match(await page.getByRole("link", { name: /\/edit$/ }).getAttribute("href"), new RegExp(`^${drupal.url}/node/\\d+/edit$`));
});

test("tools can be switched off, a reply stopped, and a conversation deleted", async (t) => {
  const page = await open(t);
  await page.getByRole("switch").uncheck();
  await say(page, "Tell me a story", ["Once upon a time", new Promise(() => {})]);
  await page.getByText("Once upon a time").waitFor();
  assert.equal(asked.at(-1).tools, undefined);
  await button(page, "Stop writing").click();
  await finished(page, "You stopped this reply.");
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete").click();
  await page.getByText("What shall we do?").waitFor();
  assert.equal(await page.getByRole("link", { name: "Tell me a story" }).count(), 0);
});

test("alone, it starts a server by its command", async (t) => {
  const cwd = await scratch();
  await writeFile(path.join(cwd, "servers.json"), JSON.stringify({ mcpServers: { files: { command: "mcp-server-filesystem", args: [folder] } } }));
  const env = { PATH, OLLAMA_HOST: ollama.origin, AGENT_SERVERS: "servers.json" };
  const alone = await start(built("command-agent-mcp"), ["--dev-user", "dev", "--listen", "0", "--data-dir", cwd], { cwd, env, ready: /pages are at (\S+)\s/ });
  const page = await newPage(t);
  await page.goto(alone.url);
  await say(page, "What is here?", [call("files_list_directory", { path: folder })]);
  await button(page, "Run").click();
  await card(page, "completed").getByText("notes.md").waitFor();
});
