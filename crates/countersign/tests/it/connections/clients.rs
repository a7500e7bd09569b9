//! How the gateway is known to an authorization server, and where that server's metadata may send it.

use serde_json::{Value, json};
use testkit::{Sandbox, assert_contains, fixture::Dialect, hosted::HostedServer};

use super::{KEY, PAGE, Person, link_in, up_hosted, up_keyed};
use crate::PROGRAM;

const PRESET: &str = "client_id = 'preset', client_secret = 'a+b c'";

#[tokio::test]
async fn replicas_share_one_registration_until_the_server_forgets_it() {
    let hosted = HostedServer::start(Dialect::Modern).await;
    let stack =
        up_keyed(&format!("public_url = 'https://gateway.example'\n{}", hosted.table(""))).await;
    let (_replica, origin) = stack.replica().await;
    let link = stack.run(&["login-link", "--sub", "ann"]).await.ok();
    let browser = testkit::Browser::new(&stack.origin);
    browser.sign_in(&link.replace("https://gateway.example", &stack.origin)).await.ok();
    hosted.state().account = "ann".into();
    let connect_at = async |origin: &str| {
        let away = browser.post(&format!("{origin}{PAGE}"), &[]).await;
        browser.get(&format!("{}?{}", away.url.path(), away.url.query().unwrap())).await
    };
    for origin in [&stack.origin, &origin] {
        assert_contains(connect_at(origin).await.ok(), "is connected");
    }
    assert_eq!(hosted.state().clients.len(), 2);

    // It tells only the browser, so the second try finds out.
    hosted.state().clients.clear();
    assert_contains(browser.post(PAGE, &[]).await.refused(400), "Unknown client");
    assert_contains(connect_at(&origin).await.ok(), "is connected");

    // Without registration, the client is the gateway's document.
    let document: Value =
        serde_json::from_str(browser.get("/oauth/client.json").await.ok()).unwrap();
    assert_eq!(document["client_id"], "https://gateway.example/oauth/client.json");
    hosted.state().clients.insert(document["client_id"].as_str().unwrap().into(), document.clone());
    hosted.state().metadata =
        json!({ "registration_endpoint": null, "client_id_metadata_document_supported": true });
    assert_contains(connect_at(&origin).await.ok(), "is connected");
    assert_eq!(hosted.state().grants.last().unwrap().client, document["client_id"]);
}

#[tokio::test]
async fn a_presets_wrong_secret_ends_no_connection_and_the_secret_stays_with_its_issuer() {
    let (hosted, other) =
        (HostedServer::start(Dialect::Modern).await, HostedServer::start(Dialect::Modern).await);
    hosted.state().metadata = json!({ "registration_endpoint": null });
    let stack = up_keyed(&hosted.table("")).await;
    let ann = Person::new(&stack, "ann").await;
    let refusal = ann.connect(&hosted).await;
    assert_contains(refusal.refused(502), &stack.url("/console/connections/callback"));
    assert_contains(stack.run(&["doctor"]).await.stdout, "set `oauth.client_id`");

    stack.reconfigure(&hosted.table(&format!("{PRESET}, scopes = 'read write'"))).await;
    ann.connect(&hosted).await.ok();
    ann.agent.call("notes_simple_text", json!({})).await.result();
    hosted.state().clients.get_mut("preset").unwrap()["client_secret"] = json!("rotated");
    hosted.end_access_tokens();
    assert_contains(ann.call().await.tool_error(), "unavailable");
    stack.reconfigure(&hosted.table("client_id = 'preset', client_secret = 'rotated'")).await;
    ann.recover().await;

    hosted.state().issuer = other.state().issuer.clone();
    assert_contains(ann.connect(&hosted).await.refused(502), "oauth.issuer");
    hosted.end_access_tokens();
    ann.call().await.result();
    assert_eq!(other.state().refreshes, 0);
}

#[tokio::test]
async fn a_revocation_uses_the_presets_newest_secret() {
    let hosted = HostedServer::start(Dialect::Modern).await;
    let stack = up_keyed(&hosted.table(PRESET)).await;
    Person::connected(&stack, &hosted, "ann").await;
    hosted.state().clients.get_mut("preset").unwrap()["client_secret"] = json!("rotated");
    let blocked = stack.run(&["person", "block", "--sub", "ann"]).await;
    assert_contains(&blocked.stderr, "has not revoked a token yet");
    stack.reconfigure(&hosted.table("client_id = 'preset', client_secret = 'rotated'")).await;
    testkit::until("it is revoked", async || hosted.live_accounts().is_empty()).await;
}

#[tokio::test]
async fn metadata_for_another_issuer_is_used_once_the_operator_names_it() {
    let (hosted, copy) =
        (HostedServer::start(Dialect::Modern).await, HostedServer::start(Dialect::Modern).await);
    let issuer = hosted.state().issuer.clone();
    hosted.state().issuer = copy.state().issuer.clone();
    hosted.state().metadata = json!({ "authorization_endpoint": null });
    copy.state().metadata = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "registration_endpoint": null,
        "revocation_endpoint": null,
    });
    let stack = up_keyed(&hosted.table(PRESET)).await;
    let ann = Person::new(&stack, "ann").await;
    assert_contains(ann.connect(&hosted).await.refused(502), "calls itself");
    stack.reconfigure(&hosted.table(&format!("{PRESET}, issuer = '{issuer}'"))).await;
    assert_contains(ann.connect(&hosted).await.ok(), "is connected");

    // A copy that would send the secret elsewhere gives way to the issuer's own metadata.
    let elsewhere = format!("{}/token", copy.state().issuer);
    copy.state().metadata["token_endpoint"] = json!(elsewhere);
    assert_contains(ann.connect(&hosted).await.refused(502), "signs no person in");
}

#[tokio::test]
async fn a_scope_that_cannot_be_had_does_not_spoil_later_attempts() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    link_in(&ann.agent.call("notes_simple_text", json!({})).await);
    hosted.state().forbidden_scope = Some("write".into());
    assert_contains(ann.connect(&hosted).await.refused(502), "invalid_scope");
    assert_contains(ann.connect(&hosted).await.ok(), "is connected");
}

#[tokio::test]
async fn metadata_cannot_name_a_private_address_unless_the_operator_does() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    let ann = Person::new(&stack, "ann").await;
    // The same server, under a name that is not the upstream's own.
    let issuer = hosted.state().issuer.clone();
    let alias = issuer.replace("127.0.0.1", "localhost");
    for name in ["token", "registration", "revocation"] {
        for origin in [alias.clone(), alias.replace("http:", "https:")] {
            hosted.state().metadata =
                json!({ format!("{name}_endpoint"): format!("{origin}/{name}") });
            assert_contains(ann.connect(&hosted).await.refused(502), "oauth.trusted_hosts");
        }
    }
    hosted.state().metadata = json!({ "authorization_endpoint": "javascript:alert(1)" });
    assert_contains(ann.connect(&hosted).await.refused(502), "unusable address");
    hosted.state().metadata = json!({});
    hosted.state().issuer = alias.replace("http:", "https:");
    assert_contains(ann.connect(&hosted).await.refused(502), "no public address");
    assert_eq!(hosted.state().clients.len(), 1);

    hosted.state().issuer = issuer;
    hosted.state().metadata = json!({ "token_endpoint": format!("{alias}/token") });
    stack.reconfigure(&hosted.table("trusted_hosts = 'LOCALHOST'")).await;
    ann.connect(&hosted).await.ok();
    ann.call().await.result();
}

#[tokio::test]
async fn with_client_credentials_everyone_calls_as_the_gateway() {
    let hosted = HostedServer::start(Dialect::Sessions).await;
    let stack = crate::up(&hosted.table(&format!("{PRESET}, grant = 'client_credentials'"))).await;
    let ann = Person::new(&stack, "ann").await;
    ann.call().await.result();
    hosted.end_access_tokens();
    ann.call().await.result();
    assert_eq!((hosted.callers(), hosted.state().grants.len()), (vec!["preset".to_owned(); 2], 2));
    assert_contains(ann.agent.call("notes_simple_text", json!({})).await.tool_error(), "HTTP 403");
    ann.browser.get(PAGE).await.refused(404);

    let wrong = "grant = 'client_credentials', client_id = 'preset', client_secret = 'wrong'";
    stack.sandbox.write("countersign.toml", hosted.table(wrong));
    assert_contains(stack.run(&["doctor"]).await.stdout, "invalid_client; check `oauth.client_id`");
}

#[tokio::test]
async fn add_and_import_write_the_key() {
    let (hosted, stack) =
        (HostedServer::start(Dialect::Sessions).await, up_keyed("# none\n").await);
    let url = hosted.fixture.url();
    assert_contains(stack.run(&["add", "notes", &url]).await.ok(), "each person's own account");
    assert_contains(stack.sandbox.read("countersign.toml"), "oauth = {}");
    stack.process.wait_for("the configuration is reloaded").await;
    let ann = Person::new(&stack, "ann").await;
    link_in(&ann.call().await);
    ann.connect(&hosted).await.ok();
    ann.call().await.result();

    let sandbox = Sandbox::new(&[KEY]);
    let with_token =
        sandbox.run(PROGRAM, &["add", "notes", &url, "--header", "Authorization: Bearer x"]).await;
    assert_contains(with_token.error(), "HTTP 401");
    let servers =
        json!({ "mcpServers": { "notes": { "url": url, "oauth": { "clientId": "the-hosts" } } } });
    sandbox.write("mcp.json", servers.to_string());
    assert_contains(sandbox.run(PROGRAM, &["import", "mcp.json"]).await.ok(), "its OAuth client");
    assert_contains(sandbox.read("countersign.toml"), "oauth = {}");
}

#[tokio::test]
async fn a_table_that_cannot_work_says_why() {
    let sandbox = Sandbox::new(&[KEY]);
    for (rest, advice) in [
        ("oauth = true", "such as `oauth = {}`"),
        ("oauth = {}\ntrusted = true", "`oauth` decides which token is sent"),
        ("oauth = {}\nheaders.Authorization = 'x'", "`oauth` decides which token is sent"),
        ("oauth.client_secret = 'x'", "needs its `client_id`"),
        ("oauth.client_id = ' '", "is empty"),
        ("oauth.grant = 'client_credentials'", "needs `client_id` and `client_secret`"),
        ("oauth.trusted_hosts = 'https://sso.example'", "give a bare name"),
        ("oauth.issuer = 'sso.example'", "`oauth.issuer`"),
    ] {
        sandbox.write(
            "countersign.toml",
            format!("[upstreams.notes]\nurl = 'http://127.0.0.1:1'\n{rest}"),
        );
        assert_contains(sandbox.run(PROGRAM, &["up"]).await.error(), advice);
    }
}
