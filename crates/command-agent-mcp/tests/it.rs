//! The server alone. Its scenarios run through the gateway, in the command line's tests.

#![cfg(test)]

use serde_json::{Value, json};
use testkit::{
    Algorithm, Browser, Client, Era, FakeModel, ModelReply, Reply, Sandbox, TestIssuer, TestKey,
    assert_contains,
    fixture::{Dialect, Fixture},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_command-agent-mcp");
const EXECUTE: &str = "/api/mcp/agent/execute-command";

async fn set_up(servers: Value) -> (Sandbox, FakeModel) {
    let model =
        FakeModel::start([ModelReply::Calls(vec![("mywiki_simple_text".into(), json!({}))])]).await;
    let sandbox = Sandbox::new(&[
        ("OLLAMA_HOST", &model.server.address.to_string()),
        ("AGENT_SERVERS", "servers.json"),
    ]);
    sandbox.write("servers.json", format!("\u{feff}{:#}", json!({ "mcpServers": servers })));
    (sandbox, model)
}

#[tokio::test]
async fn it_takes_servers_of_either_era_and_goes_on_without_a_broken_one() {
    for dialect in Dialect::ALL {
        let fixture = Fixture::start(dialect).await;
        let wiki = json!({ "type": "http", "url": fixture.url(), "headers": { "X-Key": "k" } });
        let (sandbox, _model) =
            set_up(json!({ "My-Wiki": wiki, "gone": { "command": "no-such-program" } })).await;
        let process = sandbox.start(PROGRAM, &["--listen", "0", "--dev-user", "dev"]);
        let client = Client::new(&process.wait_for("--server-url").await, None, Era::Legacy);
        let reply = client.call("chat", json!({ "message": "simple text" })).await.structured();
        assert_contains(reply["notices"].to_string(), "`gone` server cannot be reached");

        let (run, body) = (
            client.at(&client.url.replace("/mcp", EXECUTE)),
            json!({ "commandId": reply["commands"][0]["id"] }),
        );
        assert_eq!(run.with_header("origin", "http://other.example").send(&body).await.status, 403);
        assert_eq!(run.send(&body).await.message["status"], "completed");
        assert_eq!(fixture.state().calls[0].0["x-key"], "k");
    }
}

#[tokio::test]
async fn with_an_issuer_only_a_one_time_link_opens_the_page() {
    let (fixture, key) = (Fixture::start(Dialect::Modern).await, TestKey::new(Algorithm::Es256));
    let (sandbox, _model) = set_up(json!({ "mywiki": { "url": fixture.url() } })).await;
    sandbox.write("key.pem", key.pem());
    let flags =
        ["--issuer", "idp", "--audience", "agent", "--public-key-file", "key.pem", "--listen"];
    let process = sandbox.start(PROGRAM, &[&flags[..], &["0"]].concat());
    let url = process.wait_for("is at").await;
    let origin = url.trim_end_matches("/mcp");
    let token = key.sign(&json!({ "iss": "idp", "aud": "agent", "sub": "ann", "exp": TestIssuer::now() + 600, "scope": "agent" }));
    let client = Client::new(&url, Some(&token), Era::Modern);
    let reply = client.call("chat", json!({ "message": "simple text" })).await.structured();
    let (run, body) =
        (format!("{origin}{EXECUTE}"), json!({ "commandId": reply["commands"][0]["id"] }));
    assert_contains(Reply::of(client.at(&run).post(&body)).await.text, "--login-link");

    let link = sandbox
        .run(
            PROGRAM,
            &[&flags[..], &[origin.trim_start_matches("http://"), "--login-link", "ann"]].concat(),
        )
        .await
        .ok();
    let (bot, browser, link) = (Browser::new(origin), Browser::new(origin), link.trim());
    bot.get(link).await.ok();
    bot.send(bot.http.head(link)).await.ok();
    assert_eq!(bot.cookies(), "");
    bot.send(bot.http.post(link).header("origin", "https://other.example")).await.refused(403);
    browser.sign_in(link).await.ok();
    bot.get(link).await.refused(401);
    bot.send(bot.http.post(link)).await.refused(401);
    assert_contains(browser.get(reply["link"].as_str().unwrap()).await.ok(), "mywiki_simple_text");
    assert_eq!(fixture.state().calls.len(), 0);
    assert_contains(
        browser.send(browser.http.post(&run).json(&body)).await.ok(),
        r#""status":"completed""#,
    );
}

#[tokio::test]
async fn a_mistake_in_the_file_stops_start_up() {
    for (entry, advice) in [
        (json!({ "comand": "a" }), "unknown field `comand`"),
        (json!({}), "needs either `url` or `command`"),
    ] {
        let (sandbox, _model) = set_up(json!({ "a": entry })).await;
        assert_contains(
            sandbox.run(PROGRAM, &["--listen", "0", "--dev-user", "dev"]).await.error(),
            advice,
        );
    }
}
