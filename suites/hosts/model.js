// A stand-in for a hosted model. It speaks chat completions, OpenAI's Responses and Gemini's API.

import { json } from "node:stream/consumers";

import { serve } from "../support.js";

const USAGE = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function sendEvents(response, events) {
  response.setHeader("content-type", "text/event-stream");
  response.end(events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${asText(event)}\n\n`).join(""));
}

const chatCompletions = {
  tools: ({ tools = [] }) => tools.map((tool) => ({ name: tool.function.name })),
  results: ({ messages }) => messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  answer(response, call, { stream }) {
    const calls = call && [{ index: 0, id: call.id, type: "function", function: { name: call.name, arguments: JSON.stringify(call.input) } }];
    const message = { role: "assistant", content: call ? null : "Done.", tool_calls: calls };
    const finish_reason = call ? "tool_calls" : "stop";
    const reply = (object, choice) => ({ id: "reply", object, created: 1, model: "standin", choices: [{ index: 0, ...choice }] });
    if (stream) {
      const chunks = [{ delta: message }, { delta: {}, finish_reason }];
      return sendEvents(response, [...chunks.map((choice) => reply("chat.completion.chunk", choice)), "[DONE]"]);
    }
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify(reply("chat.completion", { message, finish_reason })));
  },
};

const responses = {
  tools: ({ tools = [] }) => tools.flatMap((group) => (group.tools ?? []).map(({ name }) => ({ name, namespace: group.name }))),
  results: ({ input }) => input.filter(({ type }) => type === "function_call_output").map(({ output }) => output),
  answer(response, call) {
    const item = call
      ? { type: "function_call", call_id: call.id, namespace: call.namespace, name: call.name, arguments: JSON.stringify(call.input) }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
    sendEvents(response, [
      { type: "response.created", response: { id: "reply" } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: "reply", usage: USAGE } },
    ]);
  },
};

const gemini = {
  tools: ({ tools = [] }) => tools.flatMap((group) => group.functionDeclarations ?? []).map(({ name }) => ({ name })),
  results: ({ contents }) => contents.flatMap(({ parts }) => parts).flatMap((part) => part.functionResponse?.response ?? []),
  answer(response, call) {
    const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: "Done." };
    sendEvents(response, [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }]);
  },
};

/**
 * Starts a model whose next step is `decide(results)`: a tool's name and its input, or nothing when it
 * is done. Each host puts its own prefix before a tool's name. Returns the origin.
 */
export async function startModel(decide) {
  const { server, origin } = await serve();
  server.on("request", async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    const api = body.contents ? gemini : body.input ? responses : chatCompletions;
    const [tools, results] = [api.tools(body), api.results(body).map(asText)];
    // Hosts also ask for titles and the like, without tools.
    const [name, input] = (tools.length > 0 && decide(results)) || [];
    const tool = name && tools.find((listed) => listed.name.endsWith(name));
    api.answer(response, tool && { ...tool, input, id: `call_${results.length}` }, body);
  });
  return origin;
}
