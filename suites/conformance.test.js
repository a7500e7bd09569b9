// The official conformance suite, through the gateway against the fixture server, and with the gateway as
// an OAuth client.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import http from "node:http";
import path from "node:path";
import { after, test } from "node:test";

import { built, installed, run, scratch, start, up } from "./support.js";

/** The suite cannot send a token, so this adds one and changes nothing else. */
async function gatewayBehindProxy(upstream) {
  const proxy = http.createServer((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const onward = http.request(gateway.url, { method: request.method, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.pipe(response);
    });
    response.on("close", () => onward.destroy());
    request.pipe(onward).on("error", () => response.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  after(() => proxy.close().closeAllConnections());

  const origin = `http://127.0.0.1:${proxy.address().port}`;
  const gateway = await up(`public_url = "${origin}"\n[upstreams.test]\n${upstream}`);
  const token = await gateway.token("--sub", "suite", "--scope", "test");
  return `${origin}/mcp`;
}

async function requiredScenarios(version, side) {
  const file = path.join(import.meta.dirname, `node_modules/@modelcontextprotocol/conformance/requirements/${version}.yaml`);
  const [, list] = (await readFile(file, "utf8")).match(new RegExp(`^${side}:\\n(.*?)^\\w`, "ms"));
  return [...list.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);
}

async function assertPassed(folder) {
  const checks = JSON.parse(await readFile(path.join(folder, "checks.json"), "utf8"));
  // The suite also passes a scenario that checked nothing, or that only warned.
  assert.deepEqual(checks.filter((check) => !["SUCCESS", "INFO"].includes(check.status)), []);
  assert.ok(checks.some((check) => check.status === "SUCCESS"));
}

// Beside the required ones: the scenarios on mirrored headers, which a gateway must rewrite.
const HEADER_SCENARIOS = ["http-header-validation", "http-custom-header-server-validation"];

for (const [version, dialect, count, extra] of [
  ["2026-07-28", "modern", 37, HEADER_SCENARIOS],
  ["2025-11-25", "modern", 30, []],
  ["2025-11-25", "sessions", 30, []],
]) {
  test(`${version} in front of a ${dialect} server`, async (t) => {
    const fixture = await start(built("examples/fixture"), ["http", dialect]);
    const [url, results] = [await gatewayBehindProxy(`url = "${fixture.url}"`), await scratch()];
    await run(installed("conformance"), ["server", "--url", url, "--requirements", version, "-o", results], { maxBuffer: 1e8 }).catch((error) => t.diagnostic(error.stdout.slice(-2000)));

    const required = await requiredScenarios(version, "server");
    assert.equal(required.length, count);
    const folders = await readdir(results);
    for (const scenario of [...required, ...extra]) {
      await t.test(scenario, async () => {
        const folder = folders.find((name) => new RegExp(`^server-${scenario}-\\d{4}`).test(name));
        await assertPassed(path.join(results, folder));
      });
    }
  });
}

/** The scenarios in which a right client gives up. In every other, the tool call must succeed. */
const REFUSALS = /retry-limit|mismatch|iss-(supported-missing|wrong-issuer|unexpected|normalized)/;

for (const [version, count, extra] of [
  ["2026-07-28", 25, ["auth/client-credentials-basic"]],
  ["2025-11-25", 14, []],
  ["2025-03-26", 0, ["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"]],
]) {
  test(`${version} with the gateway as an OAuth client`, { concurrency: 2 }, async (t) => {
    const required = count ? (await requiredScenarios(version, "client")).filter((name) => name.startsWith("auth/")) : [];
    assert.equal(required.length, count);
    const client = `${process.execPath} ${path.join(import.meta.dirname, "conformance-client.js")} ${built("countersign")}`;
    await Promise.all([...required, ...extra].map((scenario) => t.test(scenario, async () => {
      const results = await scratch();
      await run(installed("conformance"), ["client", "--command", client, "--scenario", scenario, "--spec-version", version, "--force", "-o", results]);
      const [folder] = await readdir(path.join(results, "auth"));
      await assertPassed(path.join(results, "auth", folder));
      const stderr = await readFile(path.join(results, "auth", folder, "stderr.txt"), "utf8");
      assert.equal(/^Error: /m.test(stderr), REFUSALS.test(scenario), stderr);
    })));
  });
}
