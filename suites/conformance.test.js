// The official conformance suite, through the gateway, against the fixture server.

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

async function requiredScenarios(version) {
  const file = path.join(import.meta.dirname, `node_modules/@modelcontextprotocol/conformance/requirements/${version}.yaml`);
  const [, list] = (await readFile(file, "utf8")).match(/^server:\n(.*?)^client:/ms);
  return [...list.matchAll(/^ +- (\S+)/gm)].map(([, name]) => name);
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

    const required = await requiredScenarios(version);
    assert.equal(required.length, count);
    const folders = await readdir(results);
    for (const scenario of [...required, ...extra]) {
      await t.test(scenario, async () => {
        const folder = folders.find((name) => new RegExp(`^server-${scenario}-\\d{4}`).test(name));
        const checks = JSON.parse(await readFile(path.join(results, folder, "checks.json"), "utf8"));
        // The suite also passes a scenario that checked nothing, or that only warned.
        assert.deepEqual(checks.filter((check) => !["SUCCESS", "INFO"].includes(check.status)), []);
        assert.ok(checks.some((check) => check.status === "SUCCESS"));
      });
    }
  });
}
