// A scripted model behind Ollama's API, and helpers for the chat page.

import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { button } from "./browser.js";
import { serve } from "./support.js";

export const LONG_NAME = "hf.co/a-publisher/A-Very-Long-Model-Name-70B-Instruct-2507-GGUF:Q4_K_M";

/** What the model says next: text, a promise to wait for, or a tool call. */
export const script = [];
export const asked = [];
export const ollama = await serve();
ollama.server.on("request", async (request, response) => {
  if (ollama.isDown) return response.destroy();
  if (request.url === "/api/tags") return response.end(JSON.stringify({ models: [{ name: "small:latest" }, { name: "large:70b" }, { name: LONG_NAME }] }));
  if (request.url === "/api/show") return response.end(JSON.stringify({ capabilities: ["completion", "tools"] }));
  asked.push(await json(request));
  response.setHeader("content-type", "application/x-ndjson");
  const send = (line) => response.write(`${JSON.stringify(line)}\n`);
  for (const step of script.shift() ?? ["Done."]) {
    if (step instanceof Promise) await step;
    else if (step.name) send({ message: { tool_calls: [{ function: step }] } });
    else for (const content of step.match(/.{1,7}/gs)) await sleep(2, send({ message: { content } }));
  }
  send({ done: true, done_reason: "stop" });
  response.end();
});

export const call = (name, args) => ({ name, arguments: args });
export const card = (page, status) => page.locator(`.command[data-status="${status}"]`);

export async function say(page, message, ...replies) {
  script.push(...replies);
  await page.getByLabel("Message").fill(message);
  await button(page, "Send").click();
}

export const finished = (page, text) => page.locator(".assistant:not([aria-busy])", { hasText: text }).waitFor();
