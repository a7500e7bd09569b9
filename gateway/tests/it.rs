//! The gateway's own program. Most of its behaviour is tested through `countersign up`.

#![cfg(test)]

use serde_json::json;
use testkit::{
    Algorithm, Client, Era, Reply, Sandbox, TestKey,
    fixture::{Dialect, Fixture},
};

#[tokio::test]
async fn alone_it_serves_its_configuration_with_paths_relative_to_that_file() {
    let (sandbox, fixture) = (Sandbox::new(&[]), Fixture::start(Dialect::Modern).await);
    let key = TestKey::new(Algorithm::Rs256);
    std::fs::create_dir(sandbox.path("etc")).unwrap();
    sandbox.write("etc/key.pem", key.pem());
    let issuer = "[[issuers]]\nissuer = 'idp'\naudiences = 'us'\npublic_key_file = 'key.pem'\nscopes = ['test']";
    sandbox.write(
        "etc/gateway.toml",
        format!("{issuer}\n[upstreams.test]\nurl = '{}'", fixture.url()),
    );

    let flags = ["--listen", "0", "--config", "etc/gateway.toml"];
    let mut gateway = sandbox.start(env!("CARGO_BIN_EXE_countersign-gateway"), &flags);
    let token = key.sign(&json!({ "iss": "idp", "aud": "us", "sub": "u", "exp": 9e9 }));
    let client =
        Client::new(&gateway.wait_for("the gateway is at").await, Some(&token), Era::Legacy);
    assert_eq!(
        client.call("test_echo", json!({ "count": 1 })).await.structured(),
        json!({ "count": 1 })
    );
    assert!(client.tool_names().await.iter().all(|name| name.starts_with("test_")));
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(
            Reply::of(client.at(&client.url.replace("/mcp", probe)).get()).await.status,
            200
        );
    }
    assert!(gateway.terminate().await.success());
}
