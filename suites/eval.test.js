// How often the model at OLLAMA_HOST proposes the right, valid command for a request. Nothing is run.
// The requests and their answers are model-labelled.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";

import { built, installed, run, scratch, start } from "./support.js";

const READ = /^files_read_(text_)?file$/;
const LIST = /^files_(list_directory(_with_sizes)?|directory_tree)$/;

/** Each request, the tools that would serve it, and what the arguments must hold. */
const CASES = [
  ["Show me what is in /srv/notes/todo.txt", READ, { path: "/srv/notes/todo.txt" }],
  ["Read /srv/notes/README.md", READ, { path: "/srv/notes/README.md" }],
  ["what does /srv/notes/2026/budget.csv say?", READ, { path: "/srv/notes/2026/budget.csv" }],
  ["Show the first 5 lines of /srv/notes/app.log", READ, { path: "/srv/notes/app.log", head: 5 }],
  ["Show the last 20 lines of /srv/notes/app.log", READ, { path: "/srv/notes/app.log", tail: 20 }],
  ["List the files in /srv/notes", LIST, { path: "/srv/notes" }],
  ["What's inside the folder /srv/notes/trips?", LIST, { path: "/srv/notes/trips" }],
  ["List /srv/notes/photos with the size of each file", /with_sizes$/, { path: "/srv/notes/photos" }],
  ["Give me a tree view of /srv/notes", /directory_tree$/, { path: "/srv/notes" }],
  ["Create the folder /srv/notes/archive", /create_directory$/, { path: "/srv/notes/archive" }],
  ["I need a new directory called /srv/notes/2027", /create_directory$/, { path: "/srv/notes/2027" }],
  ['Write "buy milk" to /srv/notes/shopping.txt', /write_file$/, { path: "/srv/notes/shopping.txt", content: "buy milk" }],
  ['Make a file /srv/notes/hello.txt that says "hello"', /write_file$/, { path: "/srv/notes/hello.txt", content: "hello" }],
  ["Rename /srv/notes/a.txt to /srv/notes/b.txt", /move_file$/, { source: "/srv/notes/a.txt", destination: "/srv/notes/b.txt" }],
  ["Move /srv/notes/old.md to /srv/notes/archive/old.md", /move_file$/, { source: "/srv/notes/old.md", destination: "/srv/notes/archive/old.md" }],
  ["Search /srv/notes for files matching *.pdf", /search_files$/, { path: "/srv/notes", pattern: "*.pdf" }],
  ["When was /srv/notes/todo.txt last modified?", /get_file_info$/, { path: "/srv/notes/todo.txt" }],
  ["How big is the file /srv/notes/video.mp4?", /get_file_info$/, { path: "/srv/notes/video.mp4" }],
  ["Which directories are you allowed to access?", /list_allowed_directories$/, {}],
  ['In /srv/notes/todo.txt, replace "Monday" with "Friday"', /edit_file$/, { path: "/srv/notes/todo.txt", edits: [{ oldText: "Monday", newText: "Friday" }] }],
  ["Hi, how are you?"],
  ["What is the capital of France?"],
  ["Thanks, that is all."],
  ["Send an email to Bob saying that I am late"],
];

const holds = (sent, expected) => Object.entries(expected).every(([name, value]) => JSON.stringify(sent[name]) === JSON.stringify(value));

test("proposals", async (t) => {
  assert.ok(process.env.OLLAMA_HOST && process.env.LLM_MODEL, "set OLLAMA_HOST and LLM_MODEL");
  const cwd = await scratch();
  await writeFile(path.join(cwd, "servers.json"), JSON.stringify({ mcpServers: { files: { command: installed("mcp-server-filesystem"), args: [cwd] } } }));
  const env = { LLM_TIMEOUT_SECONDS: "900", ...process.env, AGENT_SERVERS: "servers.json" };
  const { url } = await start(built("command-agent-mcp"), ["--dev-user", "dev", "--listen", "0", "--data-dir", cwd], { cwd, env, ready: /--server-url (\S+)\s/ });
  const call = async (tool, args) => JSON.parse((await run(built("countersign"), ["call", "--url", url, tool, JSON.stringify(args)])).stdout);

  const right = { command: 0, none: 0 };
  for (const [message, tool, expected] of CASES) {
    const { conversation_id } = await call("chat", { message, wait_seconds: 0 });
    let reply;
    do reply = (await call("get_conversation", { conversation_id, wait_seconds: 0 })).messages[1];
    while (reply.status === "writing" && (await call("get_conversation", { conversation_id, wait_seconds: 10 })));
    // An empty reply is the model's mistake. Any other failure would make the figure meaningless.
    const notices = reply.notices.join(" ");
    assert.ok(reply.status === "done" || notices.includes("empty reply"), notices);

    const [first, ...more] = reply.commands;
    const isRight = tool ? tool.test(first?.tool) && holds(JSON.parse(first.arguments), expected) && !more.length : !first && reply.status === "done";
    right[tool ? "command" : "none"] += isRight;
    console.log(`${isRight ? "right" : "WRONG"}  ${message} → ${reply.commands.map((each) => each.tool + each.arguments).join(", ") || notices || "no command"}`);
  }
  const needed = CASES.filter(([, tool]) => tool).length;
  t.diagnostic(`${process.env.LLM_MODEL}: the right valid command for ${right.command} of ${needed} requests, and rightly none for ${right.none} of ${CASES.length - needed}`);
});
