//! `countersign add`.

use serde_json::json;
use testkit::{
    Era, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
};

use crate::{PROGRAM, built, up};

#[tokio::test]
async fn a_running_gateway_serves_an_added_url_with_its_secret_header() {
    let before = "# Mine.\n[limits]\ncalls_per_minute = 0  # why\n";
    let (stack, fixture) = (up(before).await, Fixture::start(Dialect::Sessions).await);
    let (url, header) = (fixture.url(), "Authorization: Bearer it's $ecret");
    let report = stack.run(&["add", "Team-Wiki", &url, "--header", header]).await.ok();
    assert_contains(&report, "\n  teamwiki_echo ");
    assert_contains(&report, "Added Team-Wiki as `teamwiki`");
    assert!(!report.contains("$ecret"));
    assert_eq!(
        stack.sandbox.read("countersign.toml"),
        format!(
            "{before}\n[upstreams.teamwiki]\nurl = \"{url}\"\n\
             headers = {{ Authorization = \"Bearer ${{UPSTREAM_TEAMWIKI_AUTHORIZATION}}\" }}\n\n\
             [[rules]]\nname = \"teamwiki-writes\"\ntools = \"teamwiki_*\"\neffect = \"writes\"\n\
             decision = \"ask\"\n"
        )
    );

    stack.process.wait_for(r#"the server is up namespace="teamwiki""#).await;
    stack.process.wait_for("the configuration is reloaded").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    client.call("teamwiki_echo", json!({})).await.structured();
    assert_eq!(fixture.state().calls[0].0["authorization"], "Bearer it's $ecret");
}

#[tokio::test]
async fn a_urls_password_becomes_a_header() {
    let (sandbox, fixture) = (Sandbox::new(&[]), Fixture::start(Dialect::Modern).await);
    let url = fixture.url().replace("//", "//ann:p%40ss@");
    sandbox.run(PROGRAM, &["add", "wiki", &url]).await.ok();
    assert!(!sandbox.read("countersign.toml").contains("ann"));
    assert_eq!(sandbox.read(".env"), "UPSTREAM_WIKI_AUTHORIZATION='YW5uOnBAc3M='\n");
}

#[tokio::test]
async fn an_added_command_gets_its_arguments_variables_and_directory() {
    let sandbox = Sandbox::new(&[]);
    std::fs::create_dir(sandbox.path("work")).unwrap();
    let script = format!(
        r#"FIRST="$1" WHERE="$(pwd -P)" exec '{}' stdio modern"#,
        built("examples/fixture").display()
    );
    let flags = ["--env", "API_KEY=a b#c", "--env", "MODE=fast", "--cwd", "work", "--shared"];
    let command = ["--", "sh", "-c", &script, "-", "$${literal}"];
    let report =
        sandbox.run(PROGRAM, &[&["add", "slack", "--no-ask"], &flags[..], &command].concat()).await;
    assert_contains(report.ok(), "as `slack2`");

    let config = sandbox.read("countersign.toml");
    assert_contains(&config, r#"{ API_KEY = "${UPSTREAM_SLACK2_API_KEY}", MODE = "fast" }"#);
    assert_contains(&config, "shared = true");
    let stack = Stack::start(PROGRAM, sandbox, &config).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let env = &client.call("slack2_whoami", json!({})).await.structured()["env"];
    assert_eq!([&env["API_KEY"], &env["MODE"], &env["FIRST"]], ["a b#c", "fast", "${literal}"]);
    assert_eq!(env["WHERE"], json!(stack.sandbox.path("work").canonicalize().unwrap()));
}

#[tokio::test]
async fn a_failure_gives_its_cause_hides_secrets_and_writes_nothing() {
    let (sandbox, fixture) = (Sandbox::new(&[]), Fixture::start(Dialect::Stateless).await);
    fixture.state().failures.insert("tools/list", (401, "Who are you?"));
    let before = "[upstreams.taken]\nenabled = false\ncommand = 'x'\n";
    sandbox.write("countersign.toml", before);
    let url = fixture.url();
    let dies = r#"echo "$API_KEY has expired" >&2; exit 3"#;
    for (arguments, cause) in [
        (&["a", "--env", "API_KEY=hunter2", "--", "sh", "-c", dies][..], "*** has expired"),
        (&["a", "--", "no-such-program"], "`no-such-program`"),
        (&["a", &url, "--header", "X-Key: hunter2"], "401"),
        (&["a", &url, "--header", "hunter2"], "as in `--header 'Name: value'`"),
        (&["a", &url, "--header", "Accept: hunter2"], "the gateway sets the header `accept`"),
        (&["a", &url, "--header", "X-Key: ${UNSET}"], "put `UNSET` in `.env`"),
        (&["a", &url, "--ca-file", "ca.pem"], "starts with `https://`"),
        (&["a", &url, "--shared"], "work only with a command"),
        (&["a", "--header", "A: b", "--", "x"], "work only with a URL"),
        (&["a", "--env", "A=1", "--env", "A=2", "--", "x"], "`A` is given twice"),
        (&["a", "--shared", "--", "x", "${person.dir}"], "remove `shared`"),
        (&["a", "npx"], "or `--` and a command"),
        (&["a"], "or `--` and a command"),
        (&["Ta-ken", &url], "already has `[upstreams.taken]`"),
    ] {
        let error = sandbox.run(PROGRAM, &[&["add"], arguments].concat()).await.error();
        assert_contains(&error, cause);
        assert!(!error.contains("hunter2"), "{error}");
        assert_eq!(sandbox.read("countersign.toml"), before);
        assert!(!sandbox.path(".env").exists());
    }
}

#[tokio::test]
async fn the_gateway_is_not_put_behind_itself() {
    let stack = up("").await;
    let error = stack.run(&["add", "loop", &stack.url("/mcp")]).await.error();
    assert_contains(error, "this gateway's own");
}
