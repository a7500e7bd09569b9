// Headless Chromium: the one on PATH, or at CHROMIUM.

import assert from "node:assert/strict";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { built, run } from "./support.js";

const executablePath = process.env.CHROMIUM ?? (await run("sh", ["-c", "command -v chromium"])).stdout.trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic", "--disable-gpu"] });
after(() => browser.close());

/** A new profile that reaches only this machine. A script error or a policy violation fails the test. */
export async function newPage(t) {
  const context = await browser.newContext();
  await context.route((url) => url.hostname !== "127.0.0.1", (route) => route.abort());
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  t.after(() => (assert.deepEqual(faults, []), context.close()));
  return page;
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

/** Opens a login link, and presses its button. */
export async function signInByLink(page, link) {
  await page.goto(link);
  await button(page, "Sign in").click();
  await button(page, "Sign out").waitFor();
}

/** Saves the page as a phone shows it in the dark, and as a desktop does. Neither may scroll sideways. */
export async function photograph(page, name) {
  for (const [device, width, colorScheme] of [["phone", 375, "dark"], ["desktop", 1200, "light"]]) {
    await page.setViewportSize({ width, height: 720 });
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: built(`../screenshots/${name}-${device}.png`), fullPage: true });
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, `${name} on a ${device}`);
  }
}
