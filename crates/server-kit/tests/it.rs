#![cfg(test)]

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use identity::{Caller, Profile};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use server_kit::{Access, Blueprint, Call, Effect, Server, Setup, Tool, ToolError, Toolbox};
use testkit::{Client, Era, Events, Reply, assert_contains, until};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

type Log = Mutex<Vec<&'static str>>;

#[derive(Deserialize, JsonSchema)]
struct Input {
    act: Option<String>,
    #[schemars(range(min = 1, max = 9))]
    count: Option<u32>,
    tags: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    count: Option<u32>,
    tags: Option<Vec<String>>,
}

/// `read` or `write`, which do as their `act` says.
struct Actor<const WRITES: bool>;

impl<const WRITES: bool> Tool for Actor<WRITES> {
    const NAME: &str = if WRITES { "write" } else { "read" };
    const TITLE: &str = "Act";
    const DESCRIPTION: &str = "Use it in tests.";
    const EFFECT: Effect = if WRITES { Effect::Adds { idempotent: false } } else { Effect::Reads };

    type State = Log;
    type Input = Input;
    type Output = Output;

    async fn run(log: &Log, input: Input, call: &Call) -> Result<Output, ToolError> {
        match input.act.as_deref() {
            Some("panic") => panic!("a secret in a panic"),
            Some("fail") => {
                return Err(ToolError::Internal(anyhow::anyhow!("a secret in an error")));
            }
            Some("lose") => return Err(ToolError::OutcomeUnknown("Look first.".into())),
            Some("refuse") => return Err(ToolError::Refused("Not an outcome unknown.".into())),
            Some(act @ ("hang" | "work")) => {
                call.progress(1.0, 2.0, "Halfway.").await;
                log.lock().unwrap().push("started");
                tokio::time::sleep(Duration::from_secs(if act == "hang" { 3600 } else { 1 })).await;
                log.lock().unwrap().push(Self::NAME);
            }
            _ => {}
        }
        Ok(Output { count: input.count, tags: input.tags })
    }
}

struct Running {
    clients: [Client; 2],
    log: Arc<Log>,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

async fn start(scope: &str) -> Running {
    let set_up = |_: &_, _: &_| Box::pin(async { Ok(Setup::Off(String::new())) }) as _;
    let blueprint = Blueprint {
        name: "kit",
        namespace: "kit",
        about: "",
        port: 0,
        instructions: "",
        claim_setting: None,
        data: &const { store::Part::new("kit", &[]) },
        set_up,
    };
    let (log, shutdown) = (Arc::<Log>::default(), CancellationToken::new());
    let toolbox = Toolbox::new("kit", Arc::clone(&log))
        .with::<Actor<true>>()
        .unwrap()
        .with::<Actor<false>>()
        .unwrap();
    let access = Access::Development(Caller::assumed(Profile {
        scopes: [scope.into()].into(),
        ..Profile::default()
    }));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let serving = Server::new(toolbox, String::new()).serve(
        blueprint,
        listener,
        access,
        vec!["kit".into()],
        shutdown.clone(),
    );
    Running {
        clients: Era::BOTH.map(|era| Client::new(&url, None, era)),
        log,
        shutdown,
        task: tokio::spawn(serving),
    }
}

fn with_progress(client: &Client, tool: &str, act: &str) -> serde_json::Value {
    client.message(
        "tools/call",
        json!({ "name": tool, "arguments": { "act": act }, "_meta": { "progressToken": "p1" } }),
    )
}

#[tokio::test]
async fn arguments_are_cleaned_and_bounded_and_results_are_complete_twice() {
    for client in start("kit").await.clients {
        let reply = client
            .call(
                "read",
                json!({ "count": "5", "tags": "[\"a\"]", "act": null, "toolCallId": "c" }),
            )
            .await;
        assert_eq!(reply.structured(), json!({ "count": 5, "tags": ["a"] }));
        assert_eq!(reply.content(), reply.structured().to_string());
        assert_eq!(
            client.call("read", json!({ "count": 0, "act": "" })).await.structured(),
            json!({})
        );
        assert_contains(
            client.call("read", json!({ "count": 10 })).await.tool_error(),
            "maximum of 9",
        );
        assert_contains(
            client.call("read", json!({ "tag": [] })).await.tool_error(),
            "did you mean `tags`?",
        );
        assert_eq!(client.call("absent", json!({})).await.refusal().1, -32602);
    }
}

#[tokio::test]
async fn a_panic_or_an_internal_error_is_answered_without_its_cause() {
    for client in start("kit").await.clients {
        for (tool, act, advice) in
            [("read", "panic", "Try again later"), ("write", "fail", "outcome is unknown")]
        {
            let reply = client.call(tool, json!({ "act": act })).await;
            assert_contains(reply.tool_error(), advice);
            assert_contains(
                reply.tool_error(),
                &format!("request id {}.", reply.header("x-request-id")),
            );
            assert!(!reply.text.contains("secret"));
        }
    }
}

#[tokio::test]
async fn only_a_write_that_may_have_happened_is_marked_as_unknown() {
    for client in start("kit").await.clients {
        for (tool, act, is_unknown) in [
            ("write", "lose", true),
            ("write", "fail", true),
            ("write", "panic", true),
            ("write", "refuse", false),
            ("read", "fail", false),
        ] {
            let reply = client.call(tool, json!({ "act": act })).await;
            let result = &reply.message["result"];
            assert_eq!(result["isError"], true);
            assert_eq!(result["_meta"]["countersign/outcome"] == "unknown", is_unknown, "{result}");
            assert_eq!(result["_meta"]["countersign/request_id"], reply.header("x-request-id"));
        }
    }
}

#[tokio::test]
async fn a_tool_that_hangs_is_answered_at_its_deadline() {
    let (server, mut calls) = (start("kit").await, Vec::new());
    for client in &server.clients {
        let mut events = Events::open(client.post(with_progress(client, "write", "hang"))).await;
        assert_eq!(events.next().await.unwrap()["params"]["progressToken"], "p1");
        calls.push(events);
    }
    until("both hang", async || server.log.lock().unwrap().len() == 2).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(46)).await;
    tokio::time::resume();
    for mut events in calls {
        assert_contains(events.next().await.unwrap()["result"].to_string(), "took longer than 45s");
    }
}

#[tokio::test]
async fn when_the_caller_leaves_a_read_stops_and_a_write_finishes_even_through_a_shutdown() {
    let server = start("kit").await;
    for (client, tool) in
        server.clients.iter().flat_map(|client| [(client, "read"), (client, "write")])
    {
        Events::open(client.post(with_progress(client, tool, "work"))).await.next().await;
    }
    until("all have started", async || server.log.lock().unwrap().len() >= 4).await;
    server.shutdown.cancel();
    server.task.await.unwrap();
    let mut log = server.log.lock().unwrap().clone();
    log.retain(|entry| *entry != "started");
    assert_eq!(log, ["write", "write"]);
}

#[tokio::test]
async fn any_accept_header_gets_a_form_that_it_takes() {
    for client in start("kit").await.clients {
        for (accept, form) in [
            ("application/json", "application/json"),
            ("*/*", "application/json"),
            ("", "application/json"),
            ("text/event-stream", "text/event-stream"),
        ] {
            let client = client
                .with_header("accept", accept)
                .with_header("mcp-session-id", "from-elsewhere");
            for reply in [
                client.call("read", json!({})).await,
                client.send(with_progress(&client, "read", "work")).await,
            ] {
                assert_eq!((reply.header("content-type"), reply.structured()), (form, json!({})));
            }
        }
    }
}

#[tokio::test]
async fn hosts_origins_methods_and_bodies_are_checked_but_health_is_open() {
    for client in start("kit").await.clients {
        let status = async |name, value| {
            client.with_header(name, value).request("tools/list", json!({})).await.status
        };
        assert_eq!(status("host", "kit:8701").await, 200);
        assert_eq!(status("host", "rebound.example.org").await, 403);
        assert_eq!(status("origin", "https://page.example.org").await, 403);
        let probe =
            client.at(&client.url.replace("/mcp", "/readyz")).with_header("host", "10.0.0.1");
        assert_eq!(Reply::of(probe.get()).await.status, 200);

        let get = Reply::of(client.get()).await;
        assert_eq!((get.status.as_u16(), get.header("allow")), (405, "POST"));
        assert_eq!(client.send(r#"{"id":1,"id":2}"#).await.refusal(), (400, -32600));
        assert_eq!(client.send("[".repeat(65) + &"]".repeat(65)).await.refusal(), (400, -32600));
    }
}

#[tokio::test]
async fn a_read_scope_lists_and_runs_only_what_reads() {
    for client in start("kit:read").await.clients {
        let list = client.request("tools/list", json!({})).await;
        assert_eq!(list.listed("tools", "name"), ["read"]);
        assert_eq!(list.result()["cacheScope"] == "private", client.era == Era::Modern);
        let refused = client.call("write", json!({})).await;
        assert_eq!(refused.status, 403);
        assert_contains(refused.header("www-authenticate"), r#"error="insufficient_scope""#);
    }
}

#[test]
fn a_repeated_or_overlong_name_stops_start_up() {
    let toolbox = |namespace| Toolbox::new(namespace, Arc::<Log>::default()).with::<Actor<true>>();
    let repeated = toolbox("kit").unwrap().with::<Actor<true>>();
    assert_eq!(repeated.err().unwrap().to_string(), "two tools are named `write`");
    assert_contains(
        format!("{:#}", toolbox("thirtyfivecharactersmakeitfortyone0").err().unwrap()),
        "at most 40",
    );
}
