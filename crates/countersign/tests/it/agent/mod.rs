//! The command agent through the gateway. The page itself is tested in a browser, by `just test-browser`.

mod delegation;
mod held;
mod proposing;
mod quirks;
mod running;

use serde_json::{Value, json};
use testkit::{
    Browser, Client, Era, FakeModel, ModelReply, Page, Reply, Sandbox, Stack, eventually,
    fixture::{Dialect, Fixture},
    until,
};

use crate::PROGRAM;

const EXECUTE: &str = "/api/mcp/agent/execute-command";

/// The whole stack with a fake model and a fixture upstream, and Ann's MCP client and browser.
struct Harness {
    stack: Stack,
    model: FakeModel,
    fixture: Fixture,
    client: Client,
    browser: Browser,
}

impl Harness {
    /// Starts everything, with `rules` added to the gateway's configuration. The model speaks
    /// Ollama's API, unless `settings` name `LLM_BASE_URL`, whose value is then filled in.
    async fn start(settings: &[(&str, &str)], rules: &str) -> Self {
        let (model, fixture) =
            (FakeModel::start([says("Hello.")]).await, Fixture::start(Dialect::Modern).await);
        let mut sandbox =
            Sandbox::new(&[("OLLAMA_HOST", &model.server.url("")), ("AGENT_LLM_MODEL", "able")]);
        for (name, value) in settings {
            sandbox.set(
                name,
                &if *name == "LLM_BASE_URL" { model.server.url("/v1") } else { (*value).into() },
            );
        }
        let stack = Stack::start(
            PROGRAM,
            sandbox,
            &format!("[upstreams.test]\nurl = '{}'\ntrusted = true\n{rules}", fixture.url()),
        )
        .await;
        let (client, browser) =
            (stack.client(Era::Modern, "--sub ann").await, stack.browser("--sub ann").await);
        Self { stack, model, fixture, client, browser }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.client.call(&format!("agent_{tool}"), arguments).await
    }

    /// Starts a conversation in which the model gives `replies`.
    async fn chat(&self, message: &str, replies: impl IntoIterator<Item = ModelReply>) -> Value {
        self.model.script(replies);
        self.call("chat", json!({ "message": message })).await.structured()
    }

    /// Has the model propose one command, and explain whatever follows. Returns the conversation's
    /// id and the command's.
    async fn propose(&self, tool: &str, arguments: Value) -> (Value, String) {
        let reply = self.chat(tool, [calls(tool, arguments), says("Explained.")]).await;
        (
            reply["conversation_id"].clone(),
            reply["commands"][0]["id"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned(),
        )
    }

    async fn post(&self, path: &str, body: Value) -> Page {
        post(&self.browser, &self.stack.origin, path, body).await
    }

    /// Presses Run on a pending command, and gives all its events.
    ///
    /// The model is asked to explain the result after the events end. This waits for that request,
    /// which would otherwise take a reply that the test scripts next.
    async fn run(&self, id: &str) -> Vec<Value> {
        let asked_before = self.model.requests().len();
        let page = self.post(EXECUTE, json!({ "commandId": id })).await;
        let events: Vec<Value> = page
            .ok()
            .lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|data| serde_json::from_str(data).unwrap())
            .collect();
        if events.last().unwrap()["status"] != "cancelled" {
            until("the model is asked to explain", async || {
                self.model.requests().len() > asked_before
            })
            .await;
        }
        events
    }

    /// Waits until `holds` accepts the conversation's messages, and returns them.
    async fn messages_when(&self, id: &Value, holds: impl Fn(&Value) -> bool) -> Value {
        let read = async || {
            self.call("get_conversation", json!({ "conversation_id": id })).await.structured()["messages"].clone()
        };
        eventually("the conversation gets there", async || Some(read().await).filter(&holds)).await
    }

    /// Waits until a conversation's card links to an approval, and returns that approval's id.
    async fn approval_in(&self, conversation: &Value) -> String {
        let path = format!("/console/agent/c/{}", conversation.as_str().unwrap());
        eventually("it is held", async || {
            let page = self.browser.get(&path).await;
            page.ok().contains("Needs approval").then(|| page.between("/console/approvals/", "\""))
        })
        .await
    }

    fn last_request(&self) -> Value {
        self.model.requests().pop().unwrap().1
    }

    fn calls_made(&self) -> usize {
        self.fixture.state().calls.len()
    }
}

async fn post(browser: &Browser, origin: &str, path: &str, body: Value) -> Page {
    let request = browser.http.post(format!("{origin}/console/agent{path}")).json(&body);
    browser.send(request.header("x-csrf-token", browser.csrf().await)).await
}

fn says(text: &str) -> ModelReply {
    ModelReply::Says(text.into())
}

fn calls(tool: &str, arguments: Value) -> ModelReply {
    ModelReply::Calls(vec![(tool.into(), arguments)])
}
