//! People's own accounts at an upstream that takes OAuth.

mod clients;
mod connecting;
mod ending;
mod lists;
mod secret_key;
mod tokens;

use serde_json::{Value, json};
use testkit::{
    Browser, Client, Era, Page, Reply, Sandbox, Stack, assert_contains, fixture::Dialect,
    hosted::HostedServer, until,
};

use crate::PROGRAM;

const KEY: (&str, &str) = ("COUNTERSIGN_SECRET_KEY", "the-first-secret-key-of-these-tests");
const PAGE: &str = "/console/connections/notes";

/// Someone's browser and agent.
struct Person {
    name: &'static str,
    browser: Browser,
    agent: Client,
}

async fn up_keyed(config: &str) -> Stack {
    Stack::start(PROGRAM, Sandbox::new(&[KEY]), config).await
}

/// `up` in front of a hosted server as `notes`. `rest` continues its table, and may start others.
async fn up_hosted(dialect: Dialect, rest: &str) -> (Stack, HostedServer) {
    let hosted = HostedServer::start(dialect).await;
    (up_keyed(&format!("{}{rest}", hosted.table(""))).await, hosted)
}

impl Person {
    async fn new(stack: &Stack, name: &'static str) -> Self {
        let flags = format!("--sub {name}");
        Self {
            name,
            browser: stack.browser(&flags).await,
            agent: stack.client(Era::Modern, &flags).await,
        }
    }

    /// Someone who has connected the account with their own name.
    async fn connected(stack: &Stack, hosted: &HostedServer, name: &'static str) -> Self {
        let person = Self::new(stack, name).await;
        assert_contains(person.connect(hosted).await.ok(), "is connected");
        person
    }

    async fn connect(&self, hosted: &HostedServer) -> Page {
        self.connect_as(hosted, self.name, PAGE).await
    }

    async fn connect_as(&self, hosted: &HostedServer, account: &str, page: &str) -> Page {
        hosted.state().account = account.into();
        self.browser.post(page, &[]).await
    }

    async fn disconnect(&self) -> Page {
        self.browser.post(&format!("{PAGE}/disconnect"), &[]).await
    }

    async fn call(&self) -> Reply {
        self.agent.call("notes_echo", json!({})).await
    }

    /// Calls until the pause after a failed refresh is over.
    async fn recover(&self) {
        until("a call works", async || self.call().await.message["result"]["isError"] != true)
            .await;
    }

    /// Presses Connect, and returns the address at which the browser would come back.
    async fn callback_url(&self, hosted: &HostedServer, stack: &Stack) -> String {
        hosted.state().account = self.name.into();
        let form = [("csrf", self.browser.csrf().await)];
        let request =
            self.browser.http.post(stack.url(PAGE)).header("cookie", self.browser.cookies());
        let away = location(request.form(&form)).await;
        location(self.browser.http.get(away)).await
    }
}

async fn location(request: reqwest::RequestBuilder) -> String {
    let response = request.send().await.unwrap();
    response.headers()["location"].to_str().unwrap().to_owned()
}

/// The link in a result that must ask its caller to connect.
#[track_caller]
fn link_in(reply: &Reply) -> String {
    let facts: &Value = &reply.message["result"]["_meta"]["countersign/connect"];
    assert_eq!(facts["namespace"], "notes", "{reply:?}");
    let link = facts["url"].as_str().unwrap();
    assert_contains(reply.tool_error(), link);
    assert!(!reply.is_outcome_unknown());
    link.to_owned()
}

#[track_caller]
fn assert_no_secret(hosted: &HostedServer, text: &str) {
    assert!(!hosted.state().secrets.is_empty());
    assert!(!text.contains("hosted-"), "{text}");
}
