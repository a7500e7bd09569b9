use serde_json::json;
use testkit::{Era, Sandbox, Stack, assert_contains, eventually, fixture::Dialect, until};

use crate::{PROGRAM, built, is_running, script_table, stdio_table, up};

#[tokio::test]
async fn a_process_inherits_only_the_safe_variables_and_is_restarted_and_stopped() {
    let sandbox = Sandbox::new(&[("SECRET", "s1"), ("SHARED", "s2"), ("USER", "gw")]);
    let config = stdio_table(Dialect::Stateless) + "env = { GIVEN = '${SHARED}' }";
    let mut stack = Stack::start(PROGRAM, sandbox, &config).await;
    let [legacy, modern] = stack.clients("--sub u").await;
    let first = legacy.call("test_whoami", json!({})).await.structured();
    let home = stack.sandbox.path("");
    assert_eq!(
        first["env"],
        json!({ "GIVEN": "s2", "HOME": home, "PATH": "/usr/bin:/bin", "USER": "gw" })
    );
    assert_eq!(modern.call("test_whoami", json!({})).await.structured()["pid"], first["pid"]);

    assert_contains(modern.call("test_exit", json!({})).await.tool_error(), "outcome unknown");
    let result = eventually("it is back", async || {
        let mut reply = modern.call("test_whoami", json!({})).await;
        Some(reply.message["result"].take()).filter(|result| result["isError"] != true)
    })
    .await;
    assert_contains(result["content"][0]["text"].as_str().unwrap(), "state started again");
    let pid = &result["structuredContent"]["pid"];
    assert_ne!(pid, &first["pid"]);

    assert!(stack.process.terminate().await.success());
    assert_contains(
        stack.sandbox.run("/bin/sh", &["-c", &format!("kill -0 {pid}")]).await.error(),
        "No such process",
    );
}

#[tokio::test]
async fn line_breaks_in_a_request_cannot_start_a_second_message() {
    let stack = up(&stdio_table(Dialect::Modern)).await;
    let client = stack.client(Era::Legacy, "--sub u").await;
    let smuggled =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "exit" } });
    let body = format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{{\"name\":\"test_echo\",\"arguments\":{{\"x\":\r\n{smuggled}\n}}}}}}"
    );
    assert_eq!(client.send(body).await.structured(), json!({ "x": smuggled }));
}

#[cfg(unix)]
#[tokio::test]
async fn a_script_and_its_interpreter_are_found_on_the_gateways_path() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let mut sandbox = Sandbox::new(&[]);
    sandbox.set("PATH", &sandbox.path("").to_string_lossy());
    symlink("/bin/sh", sandbox.path("own-shell")).unwrap();
    let script = sandbox.write(
        "server",
        format!(
            "#!/usr/bin/env own-shell\nexec '{}' stdio modern",
            built("examples/fixture").display()
        ),
    );
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o700)).unwrap();
    let stack = Stack::start(PROGRAM, sandbox, "[upstreams.test]\ncommand = ['server']").await;
    assert_eq!(
        stack
            .client(Era::Modern, "--sub u")
            .await
            .call("test_simple_text", json!({}))
            .await
            .content(),
        "simple_text"
    );
}

#[tokio::test]
async fn a_process_that_keeps_dying_is_retried_ever_more_slowly() {
    let stack =
        up("[upstreams.test]\ncommand = ['/bin/sh', '-c', 'echo >> starts; echo Broken. >&2']")
            .await;
    stack.process.wait_for("its process ended (exit code 0)").await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let starts = std::fs::read(stack.sandbox.path("starts")).unwrap().len();
    assert!((3..=20).contains(&starts), "{starts} starts");
    assert_contains(stack.process.log(), r#"stderr="Broken.""#);
}

#[tokio::test]
async fn a_server_that_ignores_discovery_starts_and_its_children_end_with_it() {
    let server = format!(
        "sleep 600 & echo $! > child; read ignored; exec {} stdio stateless",
        built("examples/fixture").display()
    );
    let mut stack = up(&format!("[upstreams.test]\ncommand = ['/bin/sh', '-c', '{server}']")).await;
    stack.process.wait_for(r#"the server is up namespace="test""#).await;
    assert!(!stack.process.log().contains("the process has ended"));

    stack.process.terminate().await;
    let child = std::fs::read_to_string(stack.sandbox.path("child")).unwrap();
    assert!(!is_running(child.trim()));
}

#[tokio::test]
async fn arguments_and_the_working_directory_reach_the_process() {
    let sandbox = Sandbox::new(&[]);
    std::fs::create_dir(sandbox.path("work")).unwrap();
    let table = script_table(r#"echo "$1|$2" > given; exec $server"#, "'a b', '*'");
    let stack = Stack::start(PROGRAM, sandbox, &(table + "cwd = 'work'")).await;
    stack.process.wait_for(r#"the server is up namespace="test""#).await;
    assert_eq!(std::fs::read_to_string(stack.sandbox.path("work/given")).unwrap(), "a b|*\n");
}

#[tokio::test]
async fn a_slow_launcher_gets_its_start_timeout_and_not_that_of_a_call() {
    let table = script_table("sleep 7; exec $server", "") + "timeout_seconds = 1\n";
    let stack = up(&table).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    assert_eq!(client.call("test_simple_text", json!({})).await.content(), "simple_text");
    assert!(!stack.process.log().contains("the server is down"));

    let impatient = up(&(table + "start_timeout_seconds = 1")).await;
    impatient
        .process
        .wait_for("within 1s; if it needs longer, raise `start_timeout_seconds`")
        .await;
}

#[tokio::test]
async fn the_operator_gets_the_exit_code_and_last_lines_and_a_caller_does_not() {
    let script = r"printf 'KEY <b>is</b> missing'; echo 'See the README.' >&2; exit 3";
    let stack = up(&script_table(script, "")).await;
    stack.process.wait_for("the server is down").await;
    let log = stack.process.log();
    let log = log.lines().find(|line| line.contains("the server is down")).unwrap();
    let doctor = stack.run(&["doctor"]).await.stdout;
    let page = stack.browser("--sub op --role admin").await.get("/console/servers").await;
    let page = page.ok().replace("&lt;b&gt;", "<b>").replace("&lt;/b&gt;", "</b>");
    for text in [log, &doctor, &page] {
        for part in ["exit code 3", "KEY <b>is</b> missing", "See the README."] {
            assert_contains(text, part);
        }
    }

    let reply = stack.client(Era::Modern, "--sub u").await.call("test_echo", json!({})).await;
    let page = stack.browser("--sub u").await.get("/console/servers").await;
    let audit = format!("{:?}", stack.audit(&["--sub", "u"], 1).await);
    for text in [reply.tool_error(), page.ok(), &audit] {
        assert!(!text.contains("README"), "{text}");
    }
}

#[tokio::test]
async fn busy_processes_end_when_the_gateway_is_killed_or_told_twice() {
    for signals in [&["KILL"][..], &["TERM", "TERM"]] {
        // It outlives its stdin, ignores SIGTERM and has a child, as a launcher's server may.
        let script = "trap '' TERM; sleep 600 & echo $$ $! >> pids; $server; sleep 600";
        let stack = up(&script_table(script, "")).await;
        let client = stack.client(Era::Modern, "--sub u").await;
        let slow =
            client.post(client.message(
                "tools/call",
                json!({ "name": "test_slow", "arguments": { "ms": 50_000 } }),
            ));
        let _call = tokio::spawn(slow.send());
        until("the call runs", async || {
            client.call("test_whoami", json!({})).await.structured()["running"] == 1
        })
        .await;
        let pids = std::fs::read_to_string(stack.sandbox.path("pids")).unwrap();
        assert_eq!(pids.split_whitespace().filter(|pid| is_running(pid)).count(), 4);

        for signal in signals {
            stack.process.signal(signal).await;
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        }
        let sent = std::time::Instant::now();
        until("they have ended", async || !pids.split_whitespace().any(is_running)).await;
        assert!(sent.elapsed().as_secs() < 20);
    }
}

#[tokio::test]
async fn text_just_before_a_reply_is_logged_and_the_reply_still_arrives() {
    let script = r#"$server | while read -r line; do printf 'Working...%s\n' "$line"; done"#;
    let stack = up(&script_table(script, "")).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    assert_eq!(client.call("test_simple_text", json!({})).await.content(), "simple_text");
    assert_contains(stack.process.log(), r#"stdout="Working...""#);
}
