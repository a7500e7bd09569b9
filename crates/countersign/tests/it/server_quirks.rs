//! What real servers do over HTTP, and the official SDKs' clients accept.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde_json::{Value, json};
use testkit::{
    Algorithm, BreakableProxy, Client, Era, LocalServer, Stack, TestIssuer, TestKey,
    assert_contains,
};

use crate::up;

/// A request to a [`Scripted`] server.
#[derive(Clone)]
struct Received {
    method: Method,
    path: String,
    headers: HeaderMap,
    message: Value,
}

/// A small legacy server with the tool `go`. Its script may answer any request in its place.
struct Scripted {
    server: LocalServer,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Received {
    fn is(&self, method: &str) -> bool {
        self.message["method"] == method
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The answer to this request, whose `result` is JSON text.
    fn answer(&self, result: &str) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.message["id"])
    }

    fn reply(&self, result: &str) -> Response {
        json_reply(self.answer(result))
    }

    fn usual_reply(&self) -> Response {
        match self.message["method"].as_str() {
            None if self.method != Method::POST => StatusCode::METHOD_NOT_ALLOWED.into_response(),
            _ if self.message.get("id").is_none() => StatusCode::ACCEPTED.into_response(),
            Some("initialize") => self.reply(&greeting("2025-06-18")),
            Some("tools/list") => self.reply(&format!(r#"{{"tools":[{GO}]}}"#)),
            Some("tools/call") => self.reply(DONE),
            _ => StatusCode::BAD_REQUEST.into_response(),
        }
    }
}

const GO: &str = r#"{"name":"go","inputSchema":{"type":"object"}}"#;
const DONE: &str = r#"{"content":[{"type":"text","text":"Done."}]}"#;

fn greeting(version: &str) -> String {
    let info = json!({ "name": "scripted", "version": "1" });
    json!({ "protocolVersion": version, "capabilities": { "tools": {} }, "serverInfo": info })
        .to_string()
}

fn json_reply(body: impl Into<Body>) -> Response {
    ([("content-type", "application/json")], body.into()).into_response()
}

fn event_reply(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

impl Scripted {
    async fn start(script: impl Fn(&Received) -> Option<Response> + Send + Sync + 'static) -> Self {
        let (script, received) = (Arc::new(script), Arc::<Mutex<Vec<Received>>>::default());
        let log = Arc::clone(&received);
        let serve = async move |method, uri: Uri, headers, body: String| {
            let message = serde_json::from_str(&body).unwrap_or_default();
            let request = Received { method, path: uri.path().into(), headers, message };
            log.lock().unwrap().push(request.clone());
            script(&request).unwrap_or_else(|| request.usual_reply())
        };
        Self { server: LocalServer::start(Router::new().fallback(serve)).await, received }
    }

    /// A gateway with this server as `test`, and a client. `rest` continues the table.
    async fn behind_gateway(&self, rest: &str) -> (Stack, Client) {
        let stack =
            up(&format!("[upstreams.test]\nurl = '{}'\n{rest}", self.server.url("/mcp"))).await;
        let client = stack.client(Era::Modern, "--sub u").await;
        (stack, client)
    }

    fn count(&self, wanted: impl Fn(&Received) -> bool) -> usize {
        self.received.lock().unwrap().iter().filter(|request| wanted(request)).count()
    }

    /// Asserts that `go` runs once through a gateway, and returns its result's text.
    async fn go(&self) -> String {
        let (_stack, client) = self.behind_gateway("").await;
        let text = client.call("test_go", json!({})).await.content().to_owned();
        assert_eq!(self.count(|request| request.is("tools/call")), 1);
        text
    }
}

/// A server whose `tools/list` has this result.
async fn listing(result: &'static str) -> Scripted {
    Scripted::start(move |request| request.is("tools/list").then(|| request.reply(result))).await
}

/// The reply to `initialize` of a server that keeps sessions.
fn open_session(request: &Received) -> Response {
    let headers = [("mcp-session-id", "s1"), ("set-cookie", "node=b; Path=/; HttpOnly")];
    (headers, request.usual_reply()).into_response()
}

#[tokio::test]
async fn every_request_names_the_gateway() {
    let server = Scripted::start(|_| None).await;
    assert_eq!(server.go().await, "Done.");
    assert_eq!(
        server.count(|request| !request.header("user-agent").starts_with("countersign/")),
        0
    );
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_origin_with_the_credentials() {
    let server = Scripted::start(|request| match (&*request.path, request.header("x-key")) {
        ("/mcp", _) => Some(
            Redirect::temporary(&format!("http://{}/mcp/", request.header("host"))).into_response(),
        ),
        (_, "k") => None,
        _ => Some(StatusCode::UNAUTHORIZED.into_response()),
    })
    .await;
    let (_stack, client) = server.behind_gateway("headers = { X-Key = 'k' }").await;
    assert_eq!(client.call("test_go", json!({})).await.content(), "Done.");
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_named_and_gets_nothing() {
    let elsewhere = Scripted::start(|_| None).await;
    let target = elsewhere.server.url("/mcp");
    let location = format!("{target}?key=secret");
    let server =
        Scripted::start(move |_| Some(Redirect::permanent(&location).into_response())).await;
    let (stack, _) = server.behind_gateway("headers = { X-Key = 'k' }").await;
    stack.process.wait_for(&format!("it redirects to `{target}`")).await;
    assert_eq!(elsewhere.count(|_| true), 0);
}

#[tokio::test]
async fn an_idle_connection_is_kept() {
    let server = Scripted::start(|_| None).await;
    let proxy = BreakableProxy::start(server.server.address).await;
    let stack = up(&format!("[upstreams.test]\nurl = 'http://{}/mcp'", proxy.address)).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    client.call("test_go", json!({})).await.content();
    let connections = proxy.connections();
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    client.call("test_go", json!({})).await.content();
    assert_eq!(proxy.connections(), connections);
}

#[tokio::test]
async fn an_answer_is_understood_in_each_form_that_servers_use() {
    type Form = fn(&Received) -> Response;
    let forms: [(Form, &str); 6] = [
        (|call| json_reply(format!("[{}]", call.answer(DONE))), "Done."),
        (|call| json_reply(format!("\u{feff}{}", call.answer(DONE))), "Done."),
        (
            |call| {
                json_reply(format!(
                    r#"{{"jsonrpc":"2.0","id":"{}","result":{DONE}}}"#,
                    call.message["id"]
                ))
            },
            "Done.",
        ),
        (
            |call| {
                event_reply(format!(
                    ": hi\revent: ping\rdata: {{}}\r\rdata: {}\r\r",
                    call.answer(DONE)
                ))
            },
            "Done.",
        ),
        (
            |call| {
                let latin_1 = call
                    .answer(DONE)
                    .bytes()
                    .map(|byte| if byte == b'D' { 0xd0 } else { byte })
                    .collect::<Vec<_>>();
                json_reply(latin_1)
            },
            "\u{fffd}one.",
        ),
        (
            |call| {
                ([("content-encoding", "gzip")], json_reply(gzip(&call.answer(DONE))))
                    .into_response()
            },
            "Done.",
        ),
    ];
    for (form, expected) in forms {
        let server =
            Scripted::start(move |request| request.is("tools/call").then(|| form(request))).await;
        assert_eq!(server.go().await, expected);
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut gzip = std::process::Command::new("sh");
    gzip.args(["-c", r#"printf %s "$1" | gzip"#, "sh", text]).output().unwrap().stdout
}

#[tokio::test]
async fn the_oldest_protocol_version_and_a_silence_about_discovery_are_accepted() {
    let server = Scripted::start(|request| match request.message["method"].as_str()? {
        "server/discover" => Some(event_reply(Body::from_stream(futures::stream::pending::<
            std::io::Result<String>,
        >()))),
        "initialize" => Some(request.reply(&greeting("2024-10-07"))),
        _ => None,
    })
    .await;
    let (_stack, client) = server.behind_gateway("timeout_seconds = 1").await;
    assert_eq!(client.call("test_go", json!({})).await.content(), "Done.");
}

#[tokio::test]
async fn a_session_keeps_its_load_balancers_cookie() {
    let server = Scripted::start(|request| match request.header("cookie") {
        _ if request.is("initialize") => Some(open_session(request)),
        "node=b" => None,
        _ => Some(StatusCode::NOT_FOUND.into_response()),
    })
    .await;
    assert_eq!(server.go().await, "Done.");
}

#[tokio::test]
async fn an_answer_may_come_on_the_sessions_stream() {
    let stream = Mutex::new(None);
    let server = Scripted::start(move |request| {
        if request.method == Method::GET {
            let (sender, events) = futures::channel::mpsc::unbounded::<std::io::Result<String>>();
            *stream.lock().unwrap() = Some(sender);
            return Some(event_reply(Body::from_stream(events)));
        }
        if request.is("tools/call") {
            let event = format!("data: {}\n\n", request.answer(DONE));
            stream.lock().unwrap().as_ref().unwrap().unbounded_send(Ok(event)).unwrap();
            return Some(StatusCode::ACCEPTED.into_response());
        }
        request.is("initialize").then(|| open_session(request))
    })
    .await;
    assert_eq!(server.go().await, "Done.");
}

#[tokio::test]
async fn a_reply_that_breaks_off_is_resumed_and_the_call_is_not_repeated() {
    for can_resume in [true, false] {
        let answer = Mutex::new(String::new());
        let server = Scripted::start(move |request| match request.header("last-event-id") {
            _ if request.is("tools/call") => {
                *answer.lock().unwrap() = request.answer(DONE);
                Some(event_reply("id: 1\nretry: 50\ndata:\n\n"))
            }
            "1" if can_resume => Some(event_reply("id: 2\nevent: endpoint\ndata: /unrelated\n\n")),
            "2" => Some(event_reply(format!("id: 3\ndata: {}\n\n", answer.lock().unwrap()))),
            _ => request.is("initialize").then(|| open_session(request)),
        })
        .await;
        let (_stack, client) = server.behind_gateway("").await;
        let reply = client.call("test_go", json!({})).await;
        if can_resume {
            assert_eq!(reply.content(), "Done.");
        } else {
            assert!(reply.is_outcome_unknown());
        }
        assert_eq!(server.count(|request| request.is("tools/call")), 1);
        assert_eq!(server.count(|request| request.header("last-event-id") == "3"), 0);
    }
}

#[tokio::test]
async fn an_event_stream_cannot_send_messages_to_another_origin() {
    let elsewhere = Scripted::start(|_| None).await;
    let event = format!("event: endpoint\ndata: {}\n\n", elsewhere.server.url("/messages"));
    let server = Scripted::start(move |_| Some(event_reply(event.clone()))).await;
    let (stack, _) = server.behind_gateway("headers = { X-Key = 'k' }").await;
    stack.process.wait_for("it wants messages at another origin").await;
    assert_eq!(elsewhere.count(|_| true), 0);
}

#[tokio::test]
async fn tools_as_php_and_a_cut_description_leave_them_are_mended() {
    let server = listing(
        r#"{"tools":[{"name":"php","inputSchema":{"type":"object","properties":[]}},
            {"name":"cut","description":"Smile \ud83d","inputSchema":{"type":"object"}}]}"#,
    )
    .await;
    let (stack, client) = server.behind_gateway("").await;
    client.call("test_php", json!({})).await.content();
    let list = client.at(&stack.url("/mcp/test")).request("tools/list", json!({})).await;
    let tool = |name| {
        list.result()["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap()
    };
    assert_eq!(tool("php")["inputSchema"]["properties"], json!({}));
    assert_eq!(tool("cut")["description"], "Smile \u{fffd}");
}

#[tokio::test]
async fn a_cursor_that_never_advances_ends_the_list() {
    let server =
        listing(r#"{"tools":[{"name":"go","inputSchema":{"type":"object"}}],"nextCursor":"2"}"#)
            .await;
    assert_eq!(server.go().await, "Done.");
    assert_eq!(server.count(|request| request.is("tools/list")), 2);
}

#[tokio::test]
async fn an_object_sent_as_text_is_parsed_behind_a_reference() {
    let server = listing(
        r##"{"tools":[{"name":"go","inputSchema":{"type":"object","$defs":{"Item":{"type":"object"}},
            "properties":{"a":{"$ref":"#/$defs/Item"},"b":{"anyOf":[{"$ref":"#/$defs/Item"},{"type":"null"}]}}}}]}"##,
    )
    .await;
    let (_stack, client) = server.behind_gateway("").await;
    client.call("test_go", json!({ "a": r#"{"n":1}"#, "b": r#"{"n":2}"# })).await.content();
    let parsed = json!({ "a": { "n": 1 }, "b": { "n": 2 } });
    assert_eq!(server.count(|request| request.message["params"]["arguments"] == parsed), 1);
}

#[tokio::test]
async fn a_linked_resource_is_readable_by_the_person_who_got_the_link() {
    let script = |request: &Received| match request.message["method"].as_str()? {
        "tools/call" => Some(
            request
                .reply(r#"{"content":[{"type":"resource_link","name":"r","uri":"report://7"}]}"#),
        ),
        "initialize" => Some(request.reply(&greeting("2025-06-18").replace("tools", "resources"))),
        "resources/list" => Some(request.reply(r#"{"resources":[]}"#)),
        "resources/templates/list" => Some(request.reply(r#"{"resourceTemplates":[]}"#)),
        "resources/read" => {
            Some(request.reply(r#"{"contents":[{"uri":"report://7","text":"Seven."}]}"#))
        }
        _ => None,
    };
    let (server, other) = (Scripted::start(script).await, Scripted::start(script).await);
    let (stack, client) = server
        .behind_gateway(&format!("[upstreams.other]\nurl = '{}'", other.server.url("/mcp")))
        .await;
    let read = async |client: &Client| {
        client.request("resources/read", json!({ "uri": "report://7" })).await
    };
    client.call("test_go", json!({})).await.result();
    assert_eq!(read(&client).await.result()["contents"][0]["text"], "Seven.");
    assert_eq!(other.count(|request| request.is("resources/read")), 0);
    assert_contains(
        read(&stack.client(Era::Modern, "--sub v").await).await.text,
        "`/mcp/<namespace>`",
    );
}

#[tokio::test]
async fn a_credential_that_the_upstream_refuses_is_exchanged_again() {
    let (key, issued) = (TestKey::new(Algorithm::Es256), Arc::<AtomicUsize>::default());
    let keys = Json(json!({ "keys": [key.jwk()] }));
    let issue = async |State(issued): State<Arc<AtomicUsize>>| {
        Json(
            json!({ "access_token": format!("c{}", issued.fetch_add(1, SeqCst)), "expires_in": 3600 }),
        )
    };
    let routes = Router::new().route("/token", post(issue)).route("/keys", get(keys));
    let issuer = LocalServer::start(routes.with_state(Arc::clone(&issued))).await;
    let server = Scripted::start(|request| {
        (request.header("authorization") == "Bearer c0")
            .then(|| StatusCode::UNAUTHORIZED.into_response())
    })
    .await;
    let rest = format!(
        "credential.url = '/token'\n[[issuers]]\nissuer = '{0}'\njwks_url = '{0}/keys'\naudiences = 'us'",
        issuer.url("")
    );
    let (stack, _) = server.behind_gateway(&rest).await;
    let expiry = TestIssuer::now() + 600;
    let token = key.sign(
        &json!({ "iss": issuer.url(""), "aud": "us", "sub": "u", "exp": expiry, "scope": "test" }),
    );
    let client = Client::new(&stack.url("/mcp"), Some(&token), Era::Modern);

    let refusal = client.call("test_go", json!({})).await;
    assert_contains(refusal.tool_error(), "refused your credential");
    assert!(!refusal.is_outcome_unknown());
    for _ in 0..2 {
        assert_eq!(client.call("test_go", json!({})).await.content(), "Done.");
    }
    assert_eq!(issued.load(SeqCst), 2);
}
