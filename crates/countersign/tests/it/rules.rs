//! The default, effects, watching, the Rules page, and the rules that the docs and the commands write.

use serde_json::json;
use testkit::{
    Client, Era, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
};

use crate::{
    PROGRAM,
    approvals::{awaited, decide, held},
    changes::{reading, tool},
    up, up_with, workspace_file,
};

/// What becomes of a call: `runs`, `asks`, `denied` or `unknown`.
pub(crate) async fn fate(client: &Client, name: &str) -> &'static str {
    let reply = client.call(name, json!({})).await;
    let result = &reply.message["result"];
    match () {
        () if result.is_null() => "unknown",
        () if result["_meta"]["countersign/approval"].is_object() => "asks",
        () if result["isError"] == true => "denied",
        () => "runs",
    }
}

/// The first TOML block under a heading of `docs/policy.md`.
fn documented(heading: &str) -> String {
    let page = std::fs::read_to_string(workspace_file("docs/policy.md")).unwrap();
    let section = page.split_once(&format!("# {heading}\n")).unwrap().1;
    let block = section.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
    assert!(block.lines().count() <= 5, "{block}");
    block.to_owned()
}

#[tokio::test]
async fn each_recipe_in_the_docs_does_what_its_heading_says() {
    for (heading, expected) in [
        ("Writes need approval", ["runs", "asks", "asks"]),
        ("Deny unless listed", ["runs", "runs", "denied"]),
        ("Nothing new runs unannounced", ["runs", "runs", "runs"]),
    ] {
        let fixture = Fixture::start(Dialect::Modern).await;
        fixture.state().extra_tools =
            vec![reading("added_get"), tool("added_note"), tool("added_drop")];
        let recipe = documented(heading)
            .replace("shop_get_*", "shop_added_get")
            .replace("shop_add_note", "shop_added_note");
        let table = format!("[upstreams.shop]\nurl = '{}'\nrefresh_seconds = 1\n", fixture.url());
        let config = match recipe
            .strip_prefix("[upstreams.shop]\nurl = \"https://shop.example.org/mcp\"\n")
        {
            Some(keys) => table + keys,
            None => table + &recipe,
        };
        let stack = up(&config).await;
        let client = stack.client(Era::Modern, "--sub u").await;
        let mut fates = Vec::new();
        for name in ["shop_added_get", "shop_added_note", "shop_added_drop"] {
            fates.push(fate(&client, name).await);
        }
        assert_eq!(fates, expected, "{heading}");

        fixture.state().extra_tools.push(tool("added_delete_all_orders"));
        stack.audit(&["--tool", "shop_added_delete_all_orders"], 1).await;
        assert_eq!(fate(&client, "shop_added_delete_all_orders").await, "unknown", "{heading}");
    }
}

#[tokio::test]
async fn the_default_asks_or_denies_and_its_removal_is_noticed() {
    let allow = "[[rules]]\ntools = 'test_echo'\nprompts = 'test_simple_*'\ndecision = 'allow'\n";
    let (stack, fixture) =
        up_with(Dialect::Modern, &format!("{allow}[policy]\ndefault = 'ask'")).await;
    let (client, browser) =
        (stack.client(Era::Modern, "--sub u").await, stack.browser("--sub u").await);
    assert_eq!(fate(&client, "test_echo").await, "runs");
    let id = held(&client, "test_simple_text", json!({})).await;
    decide(&browser, &id, "approve").await.ok();
    assert_eq!(awaited(&client, &id).await.content(), "simple_text");
    assert_eq!(
        client.request("prompts/list", json!({})).await.listed("prompts", "name"),
        ["test_simple_prompt"]
    );
    let read = client.request("resources/read", json!({ "uri": "test://static-text" })).await;
    assert_eq!(read.refusal(), (200, 403));

    stack
        .reconfigure(&format!(
            "[upstreams.test]\nurl = '{}'\n{allow}[policy]\ndefault = 'deny'",
            fixture.url()
        ))
        .await;
    stack.process.wait_for("these ask or deny rules: policy.default").await;
    assert_eq!(client.tool_names().await, ["test_echo"]);
    assert_contains(
        client.call("test_whoami", json!({})).await.tool_error(),
        "No other rule allows",
    );
    assert_eq!(stack.audit(&["--rule", "policy.default", "--outcome", "denied"], 2).await.len(), 2);
}

#[tokio::test]
async fn tools_that_the_operator_marks_as_reads_pass_a_rule_and_a_read_scope() {
    let rest = "reads = ['simple_*', 'test_whoami']\n[[rules]]\ntools = '*'\neffect = 'writes'\ndecision = 'deny'";
    let (stack, _fixture) = up_with(Dialect::Modern, rest).await;
    let client = stack.client(Era::Modern, "--sub u --scope test:read").await;
    assert_eq!(client.tool_names().await, ["test_echo", "test_simple_text"]);
    assert_eq!(fate(&client, "test_simple_text").await, "runs");
    stack.process.wait_for("`reads` of `test` matches no tool with `test_whoami`").await;
}

const WATCHED: &str = r#"
[[rules]]
name = "50% \"trial\""
tools = "test_echo"
when = { argument = "count", greater_than = 77 }
decision = "deny"
mode = "watch"

[[rules]]
name = "others"
tools = "test_*"
except_tools = ["test_whoami", "test_exit"]
effect = "writes"
except_subjects = "secret-person"
decision = "ask"

[[rules]]
name = "leaving"
tools = "test_exit"
decision = "ask"
mode = "watch"
"#;

#[tokio::test]
async fn a_watching_rule_refuses_nothing_and_shows_in_the_audit_and_on_the_rules_page() {
    let (stack, _fixture) = up_with(Dialect::Modern, WATCHED).await;
    let client = stack.client(Era::Modern, "--sub u --org a").await;
    for arguments in [json!({ "count": 1 }), json!({ "count": 78 }), json!({})] {
        assert_eq!(client.call("test_echo", arguments.clone()).await.structured(), arguments);
    }
    let id = held(&client, "test_simple_text", json!({})).await;
    client.call("gateway_await_approval", json!({ "approval_id": id, "wait_seconds": 0 })).await;
    stack.audit(&["--sub", "u"], 5).await;

    let rows = stack.audit(&["--rule", r#"50% "trial""#], 2).await;
    assert_eq!(
        (rows.len(), &rows[0]["outcome"], &rows[0]["rule"]),
        (2, &json!("ok"), &json!(null))
    );
    assert_eq!(
        rows[1]["matched_rules"],
        json!([{ "rule": r#"50% "trial""#, "decision": "deny", "mode": "watch" }])
    );
    assert_eq!(stack.run(&["audit", "--rule", "50"]).await.ok(), "");
    assert_contains(stack.run(&["explain", "--sub", "u", "test_echo"]).await.ok(), "would deny");

    let operator = stack.browser("--sub root --role admin").await;
    let page = operator.get("/console/rules").await;
    let uncovered = page.between("Writing tools that no rule covers", "</section>");
    assert!(uncovered.contains("test_whoami") && uncovered.contains("test_exit"));
    assert!(!uncovered.contains("test_simple_text") && !uncovered.contains("test_echo"));
    for part in ["count is greater than 77", ">2 requests<", ">1 request<", "secret-person"] {
        assert_contains(page.ok(), part);
    }
    assert_contains(operator.get("/console/rules?rule=others").await.ok(), "test_vanish");
    let audit = operator.get("/console/audit?rule=50%25+%22trial%22").await;
    assert_eq!(audit.ok().matches("would deny").count(), 2);

    let elsewhere =
        stack.browser("--sub eve --role admin --org b").await.get("/console/rules").await;
    assert!(
        ["?rule=50", "secret-person", "than 77"].iter().all(|part| !elsewhere.ok().contains(part))
    );
    let member = stack.browser("--sub u --org a").await;
    member.get("/console/rules").await.refused(403);
    assert!(!member.get("/console").await.ok().contains("/console/rules"));
}

#[tokio::test]
async fn init_add_and_import_make_writes_ask_unless_told_not_to_or_that_would_give_access() {
    let fixture = Fixture::start(Dialect::Modern).await;
    let (url, host_file) =
        (fixture.url(), json!({ "mcpServers": { "test": { "url": fixture.url() } } }));
    let (add, import) = (format!("add test {url}"), "import host.json");
    for (before, commands, said, expected) in [
        ("", vec![&*add], "a new rule (test-writes) asks", "asks"),
        ("", vec![import], "a new rule (test-writes) asks", "asks"),
        ("", vec!["init", &add], "a rule (writes) already asks", "asks"),
        ("", vec!["init", "import host.json --no-ask"], "still covers its writes", "asks"),
        ("", vec!["init --no-ask", &format!("{add} --no-ask")], "no rule was added", "runs"),
        ("policy.default = 'deny'", vec![import], "the default is `deny`", "denied"),
    ] {
        let sandbox = Sandbox::new(&[]);
        sandbox.write("host.json", host_file.to_string());
        if !before.is_empty() {
            sandbox.write("countersign.toml", before);
        }
        let mut report = String::new();
        for command in &commands {
            report = sandbox.run(PROGRAM, &command.split(' ').collect::<Vec<_>>()).await.ok();
        }
        assert_contains(report, said);
        let config = sandbox.read("countersign.toml");
        assert!(config.matches("\n[[rules]]").count() <= 1, "{config}");
        let stack = Stack::start(PROGRAM, sandbox, &config).await;
        let client = stack.client(Era::Modern, "--sub u").await;
        assert_eq!(fate(&client, "test_simple_text").await, expected, "{commands:?}");
        if expected != "denied" {
            assert_eq!(fate(&client, "test_echo").await, "runs");
            client
                .call("feedback_send_feedback", json!({ "feedback": "Fine." }))
                .await
                .structured();
        }
        assert!(!stack.process.log().contains("the rule ("), "{}", stack.process.log());
    }
}
