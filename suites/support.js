// Starting Countersign and other programs for a suite. Everything listens on loopback only.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const repository = (name) => path.join(import.meta.dirname, "..", name);

const target = process.env.CARGO_TARGET_DIR ?? repository("target");

export const built = (name) => path.resolve(target, "debug", name);
export const installed = (name) => path.join(import.meta.dirname, "node_modules/.bin", name);
export const run = promisify(execFile);

export async function scratch() {
  const directory = await mkdtemp(path.join(tmpdir(), "countersign-"));
  after(() => rm(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** Starts a program, and gives what `ready` finds in its output: by default, its address. */
export async function start(program, args, { ready = /listening at (\S+)\s/, ...options } = {}) {
  const child = spawn(program, args, { env: {}, ...options });
  const exited = once(child, "exit");
  const stop = () => (child.kill("SIGKILL"), exited);
  after(stop);
  let output = "";
  const listening = new Promise((resolve) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        const found = (output += text).match(ready);
        if (found) resolve(found.slice(1));
      });
    }
  });
  const groups = await Promise.race([listening, exited.then(() => undefined)]);
  if (!groups) throw new Error(`${program} did not start:\n${output}`);
  return { url: groups[0], groups, stop, output: () => output };
}

/** `countersign up` with this configuration, and a token for it. */
export async function up(config = "", env = {}) {
  const cwd = await scratch();
  const file = path.join(cwd, "countersign.toml");
  await writeFile(file, `${config}\n[limits]\ncalls_per_minute = 0\n`);
  const options = { cwd, env: { PATH: process.env.PATH, COUNTERSIGN_DATA_DIR: cwd, ...env } };
  const listen = (address) => start(built("countersign"), ["up", "--listen", address], options);
  let running = await listen("127.0.0.1:0");
  const { url } = running;
  const command = async (...args) => (await run(built("countersign"), args, options)).stdout.trim();
  return {
    url,
    command,
    token: (...flags) => command("token", ...flags),
    /** Rewrites the configuration with `change`, and waits until it is in force. */
    async reconfigure(change) {
      const before = running.output().length;
      await writeFile(file, change(await readFile(file, "utf8")));
      await eventually(() => running.output().includes("the configuration is reloaded", before));
    },
    /** Kills it, and starts it again at the same address once `meanwhile` has finished. */
    async restart(meanwhile) {
      await running.stop();
      await meanwhile();
      running = await listen(new URL(url).host);
    },
  };
}

/** An HTTP server with no handler yet, and its origin. */
export async function serve() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

export async function eventually(probe, seconds = 30) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(100)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${probe}`);
}
