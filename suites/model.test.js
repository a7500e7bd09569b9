// Analysis by a real Ollama, through both of its APIs. It checks shapes and prints the answers.

import assert from "node:assert/strict";
import { test } from "node:test";

import { decline, sdks } from "./clients.js";
import { eventually, up } from "./support.js";

const { OLLAMA_HOST, LLM_MODEL } = process.env;
assert.ok(OLLAMA_HOST && LLM_MODEL, "set OLLAMA_HOST (host:port) and LLM_MODEL");

const FEEDBACK = [
  "read_file timed out three times on a 2 MB file, so I could not finish the review.",
  "The new search is fast and found the right page on the first try. Thank you!",
  "Does list_events return recurring meetings once, or once for each occurrence?",
];

for (const [api, env] of Object.entries({ "its own API": { OLLAMA_HOST }, "/v1": { LLM_BASE_URL: `http://${OLLAMA_HOST}/v1` } })) {
  test(`${LLM_MODEL} through ${api}`, async (t) => {
    const { url, token } = await up("", { ...env, LLM_MODEL, FEEDBACK_ANALYSIS_ATTEMPTS: "1" });
    const { client, call } = await sdks[0][1](url, await token("--sub", "u"), decline);
    t.after(() => client.close());
    let analysed = 0;
    for (const feedback of FEEDBACK) {
      const { id } = (await call("feedback_send_feedback", { feedback })).structuredContent;
      const settled = async () => (await call("feedback_search_feedback", { id })).structuredContent.items.find((item) => item.analysis_status !== "pending");
      const { analysis, analysis_error } = await eventually(settled, 400);
      t.diagnostic(`${feedback} -> ${JSON.stringify(analysis ?? analysis_error)}`);
      if (analysis) {
        assert.equal(analysis.analyser, LLM_MODEL);
        assert.ok(analysis.summary && analysis.confidence >= 0 && analysis.confidence <= 1);
        analysed += 1;
      } else {
        // A very small model may answer nonsense, which must be caught. Any other failure is ours.
        assert.match(analysis_error, /^The model's answer was/);
      }
    }
    assert.ok(analysed > 0);
  });
}
