//! Reloading, draining, metrics, traces and `doctor`.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, routing::post};
use serde_json::json;
use testkit::{
    Algorithm, BreakableProxy, Era, FakeModel, LocalServer, ModelReply, Reply, Sandbox, Stack,
    TestKey, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};

use crate::{PROGRAM, stdio_table, up, up_with};

#[tokio::test]
async fn a_reload_drops_no_call_restarts_nothing_unchanged_and_keeps_the_old_when_bad() {
    let table = stdio_table(Dialect::Modern);
    let stack = up(&table).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let whoami = async || client.call("test_whoami", json!({})).await.structured();
    let pid = whoami().await["pid"].take();

    stack.sandbox.write(
        "countersign.toml",
        format!("{table}[[rules]]\ntools = 'test_echo'\ndecision = 'deny'"),
    );
    stack.process.wait_for("the configuration is reloaded").await;
    stack.sandbox.write("countersign.toml", format!("{table}[[rules]]\ntool = 'test_echo'"));
    stack.process.wait_for("line 4: unknown field `tool`").await;
    client.call("test_echo", json!({})).await.tool_error();
    assert_eq!(whoami().await["pid"], pid);

    let caller = client.clone();
    let running =
        tokio::spawn(async move { caller.call("test_slow", json!({ "ms": 3000 })).await });
    until("it runs", async || whoami().await["running"] == 1).await;
    stack.sandbox.write("countersign.toml", "# none");
    stack.process.signal("HUP").await;
    until("the upstream is gone", async || client.tool_names().await.len() == crate::DEFAULT_TOOLS)
        .await;
    assert_eq!(running.await.unwrap().content(), "Done.");
    stack.process.wait_for("the process has ended").await;
}

#[tokio::test]
async fn sighup_reads_secret_files_again() {
    let (fixture, sandbox) =
        (Fixture::start(Dialect::Modern).await, Sandbox::new(&[("KEY_FILE", "key")]));
    sandbox.write("key", "old\n");
    let config =
        format!("[upstreams.test]\nurl = '{}'\nheaders = {{ X-Key = '${{KEY}}' }}", fixture.url());
    let stack = Stack::start(PROGRAM, sandbox, &config).await;
    stack.sandbox.write("key", "new\n");
    stack.process.signal("HUP").await;
    stack.process.wait_for("the configuration is reloaded").await;
    stack.client(Era::Modern, "--sub u").await.call("test_echo", json!({})).await.result();
    assert_eq!(fixture.state().calls[0].0["x-key"], "new");
}

#[tokio::test]
async fn sigterm_lets_open_calls_finish() {
    let (mut stack, fixture) = up_with(Dialect::Modern, "").await;
    let calls = stack.clients("--sub u").await.map(|client| {
        tokio::spawn(async move { client.call("test_slow", json!({ "ms": 1500 })).await })
    });
    until("both run", async || fixture.state().running == 2).await;
    assert!(stack.process.terminate().await.success());
    for call in calls {
        assert_eq!(call.await.unwrap().content(), "Done.");
    }
    assert_eq!(stack.audit(&["--outcome", "ok"], 0).await.len(), 2);
}

#[tokio::test]
async fn metrics_are_apart_from_the_endpoint_and_callers_cannot_add_labels() {
    let stack =
        Stack::start(PROGRAM, Sandbox::new(&[("COUNTERSIGN_METRICS_LISTEN", "0")]), "").await;
    let client = stack.client(Era::Legacy, "--sub u").await;
    for tool in ["feedback_search_feedback", "feedback_chosen", "chosen_name"] {
        client.call(tool, json!({})).await;
    }
    let metrics =
        Reply::of(client.at(&stack.process.wait_for("metrics at").await).get()).await.text;
    for line in [
        r#"countersign_calls_total{namespace="feedback",outcome="ok"} 1"#,
        r#"countersign_calls_total{namespace="none",outcome="not_found"} 1"#,
        r#"countersign_call_seconds_count{namespace="feedback"} 1"#,
        r#"countersign_upstream_up{namespace="feedback"} 1"#,
    ] {
        assert_contains(&metrics, line);
    }
    assert!(!metrics.contains("chosen"));
    assert_eq!(Reply::of(client.at(&stack.url("/metrics")).get()).await.status, 404);
}

#[tokio::test]
async fn a_failed_read_of_what_guards_access_is_logged_and_counted() {
    let sandbox = Sandbox::new(&[("COUNTERSIGN_METRICS_LISTEN", "0")]);
    let key_file = sandbox.write("key.pem", TestKey::new(Algorithm::Es256).pem());
    let issuer = "[[issuers]]\nissuer = 'idp'\naudiences = 'us'\npublic_key_file = 'key.pem'";
    let stack = Stack::start(PROGRAM, sandbox, issuer).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let metrics = client.at(&stack.process.wait_for("metrics at").await);
    let count = async |series: &str| -> u64 {
        let text = Reply::of(metrics.get()).await.text;
        text.lines().find_map(|line| line.strip_prefix(series)).unwrap().trim().parse().unwrap()
    };

    let revocations = "countersign_revocation_read_failures_total";
    let own_keys = r#"countersign_key_read_failures_total{issuer="countersign"}"#;
    assert_eq!(count(revocations).await, 0);
    for (table, subject, series) in [
        ("revocations", "the revocation list", revocations),
        ("signing_keys", "the signing keys", own_keys),
    ] {
        let (storage, before) = (&stack.sandbox.storage, count(series).await);
        storage.execute("gateway", &format!("ALTER TABLE {table} RENAME TO gone")).await;
        until("each failure is counted", async || count(series).await >= before + 2).await;
        assert_eq!(stack.process.log().matches(&format!("cannot read {subject}")).count(), 1);
        storage.execute("gateway", &format!("ALTER TABLE gone RENAME TO {table}")).await;
        stack.process.wait_for(&format!("{subject} can be read again")).await;
    }

    std::fs::remove_file(key_file).unwrap();
    let outside_keys = r#"countersign_key_read_failures_total{issuer="idp"}"#;
    until("it is counted", async || count(outside_keys).await > 0).await;
}

#[tokio::test]
async fn a_callers_trace_continues_through_the_gateway_into_our_servers() {
    let exported = Arc::<Mutex<Vec<u8>>>::default();
    let sink = Arc::clone(&exported);
    let collect = post(async move |body: Bytes| sink.lock().unwrap().extend(body));
    let collector = LocalServer::start(Router::new().route("/v1/traces", collect)).await;
    let sandbox = Sandbox::new(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url(""))]);
    let mut stack = Stack::start(PROGRAM, sandbox, "").await;

    // In ASCII, so that they can be found in the protobuf: "trace-of-a-call!" and "thehost!".
    let traceparent = "00-74726163652d6f662d612d63616c6c21-746865686f737421-01";
    let client = stack.client(Era::Modern, "--sub u").await.with_header("traceparent", traceparent);
    client.call("feedback_send_feedback", json!({ "feedback": "private" })).await.result();
    stack.process.terminate().await;

    let spans = String::from_utf8_lossy(&exported.lock().unwrap()).into_owned();
    let count = |part| spans.matches(part).count();
    assert_eq!(
        [count("tools/call feedback_send_feedback"), count("tools/call send_feedback")],
        [1, 1]
    );
    assert_eq!([count("trace-of-a-call!"), count("thehost!"), count("private")], [2, 1, 0]);
}

#[tokio::test]
async fn doctor_checks_everything_and_says_how_to_fix_it() {
    let mut sandbox = Sandbox::new(&[]);
    assert_contains(
        sandbox.run(PROGRAM, &["doctor"]).await.ok(),
        "ok    feedback-mcp: `built-in` analysed a sample",
    );

    let (fixture, issuer) =
        (Fixture::start(Dialect::Sessions).await, testkit::TestIssuer::start(Vec::new()).await);
    let mut dead = BreakableProxy::start(fixture.server.address).await;
    dead.cut().await;
    let model =
        FakeModel::start([ModelReply::status(404, json!({ "error": "model not found" }))]).await;
    sandbox.set("LLM_BASE_URL", &model.server.url("/v1"));
    sandbox.set("LLM_MODEL", "absent");
    sandbox.write("countersign.toml", format!(
        "rules = [{{ tools = 'test_ehco', decision = 'deny' }}]\noauth.advertise = '{0}'\n[[issuers]]\nissuer = '{0}'\naudiences = 'a'\n[upstreams]\n\
         test.url = '{1}'\npath.url = '{2}'\ndead.url = 'http://{3}'\nfiles.command = ['absent-server']",
        issuer.url, fixture.url(), fixture.server.url("/sse"), dead.address
    ));
    let report = sandbox.run(PROGRAM, &["doctor"]).await;
    assert!(!report.success);
    for finding in [
        "ok    database",
        "ok    upstream test: 36 tool(s)",
        "FAIL  upstream dead: Connection refused",
        "which often ends in `/mcp`",
        "`absent-server` is not an executable on `PATH`; install it",
        "it has no RS256, ES256 or EdDSA signing key",
        "hosts cannot register themselves there",
        "matches no tool with `test_ehco`; did you mean `test_echo`?",
        "FAIL  feedback-mcp: `absent`: The model server has no such model",
    ] {
        assert_contains(&report.stdout, finding);
    }
}

#[tokio::test]
async fn a_health_check_passes_only_for_a_process_that_is_ready() {
    let mut stack = crate::up("").await;
    let address = stack.origin.trim_start_matches("http://").to_owned();
    let check = ["up", "--health-check", "--listen", &address];
    stack.run(&check).await.ok();
    stack.process.kill().await;
    assert_contains(stack.run(&check).await.error(), "nothing answers at");

    let program = crate::built("feedback-mcp");
    let orphan =
        stack.sandbox.start(&program, &["--listen", "0", "--gateway-url", &stack.url("/gone")]);
    let address = orphan.wait_for("is at").await.replace("http://", "").replace("/mcp", "");
    let output = stack.sandbox.run(&program, &["--health-check", "--listen", &address]).await;
    assert_contains(output.error(), "keys have not arrived");
}
