// A proxy at the gateway's public address, which can be slow and can lose a reply. It answers 502
// while the gateway is away.

import { request as forward } from "node:http";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { serve } from "./support.js";

export async function startProxy() {
  const { server, origin } = await serve();
  const proxy = {
    origin,
    /** The gateway's own origin. */
    target: undefined,
    /** Added to each request, and again to its reply. */
    latency: 0,
    /** Whether to hang up on the next refresh, once the gateway has answered it. */
    losesRefresh: false,
    /** The gateway's status for each refresh. */
    refreshes: [],
    lastTokenAt: 0,
  };
  server.on("request", async (request, response) => {
    const body = await buffer(request).catch(() => "");
    await sleep(proxy.latency);
    const onward = forward(proxy.target + request.url, { method: request.method, headers: request.headers, agent: false }, async (reply) => {
      const isToken = request.url === "/oauth/token";
      if (isToken) proxy.lastTokenAt = Date.now();
      if (isToken && body.includes("grant_type=refresh_token")) {
        proxy.refreshes.push(reply.statusCode);
        if (proxy.losesRefresh) {
          proxy.losesRefresh = false;
          return response.destroy();
        }
      }
      await sleep(proxy.latency);
      if (response.destroyed) return;
      response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      pipeline(reply, response, () => {});
    });
    onward.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end("Bad Gateway"))).end(body);
    response.on("close", () => onward.destroy());
  });
  return proxy;
}
