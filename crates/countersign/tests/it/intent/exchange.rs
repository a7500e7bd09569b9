//! Per-user upstream credentials.

use futures::future::join_all;
use serde_json::json;
use testkit::{
    Client, Era, Sandbox, assert_contains,
    fixture::{Dialect, Fixture},
    index::{FakeIndex, Generation},
};

use super::{Backend::Protocol, TestBed, UserClient};
use crate::{PROGRAM, up};

#[tokio::test]
async fn either_generation_is_asked_once_for_many_calls() {
    for generation in [Generation::First, Generation::Rewrite] {
        let bed = TestBed::start(Protocol, &[]).await;
        bed.index.network().generation = generation;
        let people = [bed.user("ann"), bed.user("ben")];
        join_all((0..16).map(|number| people[number % 2].payloads(json!({})))).await;
        assert_eq!(bed.index.network().exchanges, 2);
    }
}

#[tokio::test]
async fn a_credential_is_kept_by_its_own_expiry_and_an_expired_one_asks_for_a_sign_in() {
    let bed = TestBed::start(Protocol, &[]).await;
    let ann = bed.user("ann");
    bed.index.network().privy_seconds = 4;
    ann.save("One").await;
    bed.index.network().privy_seconds = -1;
    let lapsed = ["lost", "invalid"].map(|grant| bed.user_with("ann", json!({ "grant": grant })));
    for user in lapsed.iter().chain([&ann]) {
        let reply = user.call("list_intents", json!({})).await;
        assert_contains(reply.tool_error(), "Sign in again");
        let challenge = format!(r#"resource_metadata="{}"#, bed.stack.origin);
        assert_contains(
            reply.message["result"]["_meta"]["mcp/www_authenticate"][0].as_str().unwrap(),
            &challenge,
        );
    }
    let broken = bed.user_with("ann", json!({ "grant": "broken" }));
    let before = bed.index.network().exchanges;
    for reply in join_all((0..5).map(|_| broken.call("list_intents", json!({})))).await {
        assert_contains(reply.tool_error(), "HTTP 500 server_error");
    }
    assert_eq!(bed.index.network().exchanges, before + 1);
    assert_eq!(bed.index.network().requests.len(), 1);
}

#[tokio::test]
async fn a_token_goes_only_to_its_own_issuer_and_only_with_the_scope() {
    let (bed, other) = (TestBed::start(Protocol, &[]).await, FakeIndex::start().await);
    let unscoped = bed.user_with("ann", json!({ "scope": "intent" }));
    assert_contains(
        unscoped.call("list_intents", json!({})).await.tool_error(),
        "the scope `privy:token:exchange`",
    );
    let challenge =
        unscoped.0.with_header("authorization", "").request("tools/list", json!({})).await;
    assert_contains(
        challenge.header("www-authenticate"),
        r#"scope="feedback intent privy:token:exchange""#,
    );
    let local = UserClient(
        bed.stack.client(Era::Legacy, "--sub ann --scope intent,privy:token:exchange").await,
    );
    assert_contains(
        local.call("list_intents", json!({})).await.tool_error(),
        "straight from that service's issuer",
    );

    bed.stack.reconfigure(&(bed.index.issuer_table() + &other.issuer_table())).await;
    let stranger = UserClient(Client::new(
        &bed.stack.url("/mcp"),
        Some(&other.token("ann", json!({}))),
        Era::Legacy,
    ));
    stranger.payloads(json!({})).await;
    assert_eq!((bed.index.network().exchanges, other.network().exchanges), (0, 1));
}

#[tokio::test]
async fn any_upstream_can_get_a_credential_by_rfc_8693() {
    for dialect in Dialect::ALL {
        let (index, fixture) = (FakeIndex::start().await, Fixture::start(dialect).await);
        let table = format!(
            "[upstreams.test]\nurl = '{}'\nheaders.Authorization = 'Bearer catalog'\n[upstreams.test.credential]\nissuer = '{}'\n\
             url = '/token'\nclient_id = 'gateway'\nclient_secret = 'a secret'\naudience = 'wiki'\n\
             [[rules]]\ntools = 'test_echo'\nroles = 'guest'\ndecision = 'deny'",
            fixture.url(),
            index.url("/oauth"),
        );
        let stack = up(&(index.issuer_table() + &table)).await;
        let call = async |name| {
            Client::new(
                &stack.url("/mcp"),
                Some(&index.token(name, json!({ "roles": [name] }))),
                Era::Modern,
            )
            .call("test_echo", json!({}))
            .await
        };
        for name in ["ann", "cat"] {
            call(name).await.result();
            assert_eq!(
                fixture.state().calls.last().unwrap().0["authorization"],
                format!("Bearer wiki-of-{name}")
            );
        }
        call("guest").await.tool_error();
        assert_eq!(index.network().exchanges, 2, "a denied call trades nothing");
    }
}

#[tokio::test]
async fn a_table_that_could_send_a_token_elsewhere_stops_start_up() {
    let sandbox = Sandbox::new(&[]);
    for (credential, advice) in [
        ("url = 'https://a.example/token'", "name it in `issuer`"),
        ("issuer = 'https://a.example', url = 'https://b.example/token'", "is not at the issuer"),
        ("url = '/token', client_id = 'a'", "name it in `issuer`"),
        ("url = '/token', token_feild = 'a'", "token_field"),
    ] {
        sandbox.write(
            "countersign.toml",
            format!("[upstreams.a]\nurl = 'http://127.0.0.1:1'\ncredential = {{ {credential} }}"),
        );
        assert_contains(sandbox.run(PROGRAM, &["up", "--listen", "0"]).await.error(), advice);
    }
}
