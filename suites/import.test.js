// Published servers, imported from a host's file and compared with what a direct client gets.
// `just test-import` installs them first, and runs this without a network.

import assert from "node:assert/strict";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { decline, sdks } from "./clients.js";
import { built, eventually, repository, run, scratch, serve, start } from "./support.js";

assert.ok(process.env.WHEELS, "run this with `just test-import`");

// The gateway passes on `HOME` but no other setting, so the launchers are configured in files there.
// `npx` finds the pinned packages in the working directory, and `uvx` installs from the wheels.
const home = await scratch();
const env = { PATH: process.env.PATH, HOME: home };
await symlink(repository("suites/node_modules"), path.join(home, "node_modules"));
await writeFile(path.join(home, ".npmrc"), "offline=true\nupdate-notifier=false\n");
await mkdir(path.join(home, ".config/uv"), { recursive: true });
await writeFile(path.join(home, ".config/uv/uv.toml"), `offline = true\nno-index = true\nfind-links = [${JSON.stringify(process.env.WHEELS)}]\n`);

const share = path.join(home, "share");
await mkdir(share);
await writeFile(path.join(share, "note.txt"), "é\nline");
await run("git", ["init", "--quiet", share], { env });

const { devDependencies } = JSON.parse(await readFile(repository("suites/package.json"), "utf8"));
const requirements = (await readFile(repository("suites/python/servers.txt"), "utf8")).split("\n");
const npx = (name, ...args) => ({ command: "npx", args: ["-y", `${name}@${devDependencies[name]}`, ...args] });
const uvx = (name, ...args) => ({ command: "uvx", args: [requirements.find((line) => line.startsWith(`${name}==`)), ...args] });

const entities = (name) => ({ entities: [{ name, entityType: "note", observations: ["private"] }] });

/** Each server's entry in the host's file, its namespace, and the calls to compare. */
const servers = {
  everything: {
    entry: npx("@modelcontextprotocol/server-everything"),
    namespace: "everything",
    calls: { "get-sum": { a: 2, b: 3 }, "get-tiny-image": {}, "get-structured-content": { location: "Chicago" } },
  },
  Files: {
    entry: npx("@modelcontextprotocol/server-filesystem", share),
    namespace: "files",
    calls: { read_text_file: { path: path.join(share, "note.txt") }, list_directory: { path: share } },
  },
  "team-memory": {
    entry: npx("@modelcontextprotocol/server-memory"),
    namespace: "teammemory",
    // Its default file is inside the installed package, which a test must not change.
    directEnv: { MEMORY_FILE_PATH: path.join(home, "direct.jsonl") },
    calls: { create_entities: entities("Compared"), read_graph: {} },
  },
  "sequential-thinking": {
    entry: { ...npx("@modelcontextprotocol/server-sequential-thinking"), env: { DISABLE_THOUGHT_LOGGING: "true" } },
    namespace: "sequentialthinking",
    calls: { sequentialthinking: { thought: "First", thoughtNumber: 1, totalThoughts: 2, nextThoughtNeeded: true } },
  },
  time: {
    entry: uvx("mcp-server-time", "--local-timezone=America/New_York"),
    namespace: "time",
    calls: { convert_time: { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" } },
  },
  git: {
    entry: uvx("mcp-server-git", "--repository", share),
    namespace: "git",
    calls: { git_status: { repo_path: share } },
  },
};

const options = { cwd: home, env: { ...env, COUNTERSIGN_DATA_DIR: path.join(home, "data") } };
const countersign = async (...args) => (await run(built("countersign"), args, options)).stdout.trim();

const mcpServers = Object.fromEntries(Object.entries(servers).map(([name, { entry }]) => [name, entry]));
await writeFile(path.join(home, "claude_desktop_config.json"), JSON.stringify({ mcpServers }));
assert.match(await countersign("import", "claude_desktop_config.json", "--no-ask"), /Added 6 of 6 servers/);
const { url } = await start(built("countersign"), ["up", "--listen", "127.0.0.1:0"], options);

/** Connects to one upstream through the gateway, once that lists its tools. */
async function throughGateway(t, namespace, person) {
  const [, connect] = sdks[0];
  const token = await countersign("token", "--sub", person);
  const all = await connect(url, token, decline);
  t.after(() => all.client.close());
  await eventually(async () => (await all.client.listTools()).tools.some((tool) => tool.name.startsWith(`${namespace}_`)), 120);
  const one = await connect(`${url}/${namespace}`, token, decline);
  t.after(() => one.client.close());
  return one;
}

async function direct(t, entry, directEnv) {
  // The gateway asks for lists with these capabilities, and server-everything's tools depend on them.
  const capabilities = { elicitation: { form: {}, url: {} }, sampling: {} };
  const client = new Client({ name: "direct", version: "1" }, { capabilities });
  t.after(() => client.close());
  await client.connect(new StdioClientTransport({ ...entry, cwd: home, env: { ...env, ...entry.env, ...directEnv }, stderr: "ignore" }));
  return client;
}

async function lists(client, capabilities) {
  const by = (key, entries) => Object.fromEntries(entries.map((entry) => [entry[key], entry]));
  return {
    tools: by("name", (await client.listTools()).tools),
    prompts: capabilities.prompts && by("name", (await client.listPrompts()).prompts),
    resources: capabilities.resources && by("uri", (await client.listResources()).resources),
    templates: capabilities.resources && by("uriTemplate", (await client.listResourceTemplates()).resourceTemplates),
  };
}

/** Removes what a server adds to each result in the newest protocol, which the direct client does not speak. */
function withoutServerInfo({ _meta, ...result }) {
  const others = Object.entries(_meta ?? {}).filter(([key]) => key !== "io.modelcontextprotocol/serverInfo");
  return others.length > 0 ? { ...result, _meta: Object.fromEntries(others) } : result;
}

for (const [name, { entry, namespace, directEnv, calls }] of Object.entries(servers)) {
  test(`${name}, by ${entry.command}, gives the same lists and results as it does directly`, async (t) => {
    const { client, call } = await throughGateway(t, namespace, "compared");
    const own = await direct(t, entry, directEnv);
    const capabilities = own.getServerCapabilities();
    assert.deepEqual(await lists(client, capabilities), await lists(own, capabilities));

    for (const [tool, args] of Object.entries(calls)) {
      const expected = await own.callTool({ name: tool, arguments: args });
      assert.ok(!expected.isError, JSON.stringify(expected));
      assert.deepEqual(withoutServerInfo(await call(tool, args)), expected);
    }
  });
}

test("two people do not see each other's notes in server-memory", async (t) => {
  const people = { ann: await throughGateway(t, "teammemory", "ann"), bob: await throughGateway(t, "teammemory", "bob") };
  for (const [name, { call }] of Object.entries(people)) await call("create_entities", entities(name));
  for (const [name, { call }] of Object.entries(people)) {
    assert.deepEqual((await call("read_graph", {})).structuredContent.entities, entities(name).entities);
  }
});

test("the documented recipe serves an OpenAPI service, with its key in .env", async (t) => {
  const getPet = {
    operationId: "getPet",
    summary: "Finds a pet.",
    parameters: [{ name: "id", in: "path", required: true, schema: { type: "integer" } }],
    responses: { 200: { description: "The pet." } },
  };
  const document = { openapi: "3.0.3", info: { title: "Pets", version: "1" }, paths: { "/pets/{id}": { get: getPet } } };
  const { server, origin } = await serve();
  server.on("request", (request, response) => {
    const echo = { path: request.url, authorization: request.headers.authorization };
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify(request.url === "/openapi.json" ? document : echo));
  });

  const page = await readFile(repository("docs/adding-servers.md"), "utf8");
  const [recipe] = page.match(/^countersign add pets [^`]+/m);
  const script = recipe.replace("countersign", '"$0"').replaceAll("https://pets.example.org", origin);
  const { stdout } = await run("sh", ["-c", script, built("countersign")], { cwd: home, env: { ...options.env, PETS_TOKEN: "s3cret" } });
  assert.match(stdout, /pets_get-pet +Finds a pet/);
  const file = path.join(home, "countersign.toml");
  const config = await readFile(file, "utf8");
  assert.doesNotMatch(config, /s3cret/);
  await writeFile(file, config.replace("[upstreams.pets]", `$&\n${page.match(/`(reads = "get-\*")`/)[1]}`));

  const { call } = await throughGateway(t, "pets", "ann");
  // Until the gateway has read that line, a call is held.
  let id = 0;
  const { content } = await eventually(() => call("get-pet", { id: ++id }).then((result) => !result.isError && result));
  assert.deepEqual(JSON.parse(content[0].text), { path: `/pets/${id}`, authorization: "Bearer s3cret" });
});
