use serde_json::json;
use testkit::{Era, Sandbox, Stack, assert_contains, eventually, fixture::Dialect};

use crate::{PROGRAM, built, stdio_table, up};

#[tokio::test]
async fn a_process_gets_only_its_own_environment_and_is_restarted_and_stopped() {
    let sandbox = Sandbox::new(&[("SECRET", "s1"), ("SHARED", "s2")]);
    let config = stdio_table(Dialect::Stateless) + "env = { GIVEN = '${SHARED}' }";
    let mut stack = Stack::start(PROGRAM, sandbox, &config).await;
    let [legacy, modern] = stack.clients("--sub u").await;
    let first = legacy.call("test_whoami", json!({})).await.structured();
    assert_eq!(first["env"], json!({ "GIVEN": "s2" }));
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
async fn a_scripts_interpreter_is_found_although_the_process_has_no_path() {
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
    stack.process.wait_for("its process ended before it answered").await;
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
    let state =
        stack.sandbox.run("/bin/sh", &["-c", "ps -o stat= -p $(cat child) || true"]).await.ok();
    assert!(
        matches!(state.trim().chars().next(), None | Some('Z')),
        "the child is in state {state}"
    );
}
