#![cfg(test)]

mod analysis;
mod intake;
mod pages;
mod search;
mod standalone;
mod triage;
mod visibility;

use serde_json::{Value, json};
use testkit::{Algorithm, Client, Era, Process, Sandbox, TestIssuer, TestKey, eventually};

const PROGRAM: &str = env!("CARGO_BIN_EXE_feedback-mcp");

/// A standalone feedback server that takes users' tokens directly.
struct TestServer {
    process: Process,
    url: String,
    key: TestKey,
    issuer: TestIssuer,
    sandbox: Sandbox,
}

impl TestServer {
    async fn start(env: &[(&str, &str)]) -> Self {
        let (sandbox, key) = (Sandbox::new(env), TestKey::new(Algorithm::EdDsa));
        let issuer = TestIssuer::start(vec![key.jwk()]).await;
        let (process, url) = launch(&sandbox, &issuer).await;
        Self { process, url, key, issuer, sandbox }
    }

    async fn restart(&mut self) {
        assert!(self.process.terminate().await.success());
        (self.process, self.url) = launch(&self.sandbox, &self.issuer).await;
    }

    fn client(&self, claims: Value) -> Client {
        Client::new(&self.url, Some(&self.key.sign(&self.issuer.claims(claims))), Era::Modern)
    }
}

async fn launch(sandbox: &Sandbox, issuer: &TestIssuer) -> (Process, String) {
    let flags =
        ["--listen", "127.0.0.1:0", "--issuer", &issuer.url, "--audience", TestIssuer::AUDIENCE];
    let process = sandbox.start(PROGRAM, &flags);
    let url = process.wait_for("is at").await;
    (process, url)
}

/// Sends feedback, and returns its id.
async fn send(client: &Client, arguments: Value) -> String {
    client.call("send_feedback", arguments).await.structured()["id"].as_str().unwrap().to_owned()
}

/// Searches, and returns the text of each item found.
async fn search_texts(client: &Client, arguments: Value) -> Vec<String> {
    let page = client.call("search_feedback", arguments).await.structured();
    page["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["feedback"].as_str().unwrap().into())
        .collect()
}

async fn item(client: &Client, id: &str) -> Value {
    client.call("search_feedback", json!({ "id": id })).await.structured()["items"][0].take()
}

/// Waits until the item is no longer pending, and returns it.
async fn wait_for_analysis(client: &Client, id: &str) -> Value {
    eventually("it is analysed", async || {
        Some(item(client, id).await).filter(|item| item["analysis_status"] != "pending")
    })
    .await
}
