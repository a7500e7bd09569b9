// The archive runs the main job from an empty directory. ARCHIVE names one to check; otherwise the
// test build is packed.

import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";

import { built, eventually, repository, run, scratch, start } from "./support.js";

test("feedback is sent, analysed and shown on a page", async () => {
  const [unpacked, cwd] = [await scratch(), await scratch()];
  const archive = process.env.ARCHIVE ?? (await run(repository("scripts/archive"), [built(""), cwd])).stdout.trim();
  await run("tar", ["-xzf", archive, "--strip-components=1", "-C", unpacked]);
  for (const name of ["README.md", "LICENSE-MIT", "docs", "deploy", "countersign-gateway", "feedback-mcp"]) {
    assert.ok((await readdir(unpacked)).includes(name), name);
  }

  const [program, home] = [path.join(unpacked, "countersign"), await scratch()];
  const options = { cwd: home, env: { HOME: home } };
  const { url } = await start(program, ["up", "--listen", "0"], options);
  const command = async (...args) => (await run(program, args, options)).stdout.trim();
  const token = await command("token", "--sub", "ann");
  const call = async (...args) => JSON.parse(await command("call", "--url", url, "--token", token, ...args));
  await call("feedback_send_feedback", '{"feedback": "The export crashed twice."}');
  const analysis = await eventually(async () => (await call("feedback_search_feedback")).items[0].analysis);
  assert.equal(analysis.sentiment, "negative");

  const signedIn = await fetch(await command("login-link", "--sub", "ann"), { method: "POST", redirect: "manual" });
  const headers = { cookie: signedIn.headers.getSetCookie().map((cookie) => cookie.split(";")[0]).join("; ") };
  const page = await (await fetch(new URL("/console/feedback/inbox", url), { headers })).text();
  assert.match(page, /The export crashed twice/);
  const assets = [...page.matchAll(/<(?:link|script)[^>]* (?:href|src)="([^"]+)"/g)];
  assert.ok(assets.length > 1);
  for (const [, asset] of assets) assert.equal((await fetch(new URL(asset, url), { headers })).status, 200, asset);
});
