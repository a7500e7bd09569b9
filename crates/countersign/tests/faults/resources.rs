//! One machine that runs out of disk, or would run out of memory.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use serde_json::json;
use testkit::{
    Client, Era, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
    until,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::{PROGRAM, shell};

const MEMORY_CAP_MIB: usize = 512;
const DEADLINE_SECONDS: u64 = 5;

/// The most memory that the process has had resident, which must be under the cap. A resource limit
/// would not show that, because the allocator reserves more address space than the cap at its start.
pub(crate) fn peak_memory(stack: &Stack) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", stack.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let mebibytes = line.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10;
    assert!(mebibytes < MEMORY_CAP_MIB, "its memory peaked at {mebibytes} MiB");
    format!("{mebibytes} MiB")
}

struct SmallDisk(PathBuf);

impl Drop for SmallDisk {
    fn drop(&mut self) {
        std::process::Command::new("umount").arg("--lazy").arg(&self.0).status().unwrap();
    }
}

#[tokio::test]
async fn a_full_disk_gives_a_clear_error_and_does_no_damage() {
    let sandbox = Sandbox::new(&[("DATABASE_URL", "")]);
    let disk = SmallDisk(sandbox.storage.data_dir());
    let directory = disk.0.display();
    shell(&format!("mkdir '{directory}' && mount -t tmpfs -o size=16m tmpfs '{directory}'")).await;
    let mut stack = Stack::start(PROGRAM, sandbox, "[limits]\ncalls_per_minute = 0").await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let send = async |number: usize| {
        client
            .call("feedback_send_feedback", json!({ "feedback": format!("Note {number}.") }))
            .await
    };
    send(0).await.result();

    assert!(std::fs::write(disk.0.join("filler"), vec![0; 16 << 20]).is_err());
    let mut acknowledged = 1;
    let refusal = loop {
        let reply = send(acknowledged).await;
        if reply.message["result"]["isError"] == true {
            break reply;
        }
        acknowledged += 1;
    };
    assert_contains(refusal.tool_error(), "the disk is full");
    let total = async |client: &Client| {
        client.call("feedback_get_feedback_summary", json!({})).await.structured()["total"].take()
    };
    assert_eq!(total(&client).await, acknowledged);

    std::fs::remove_file(disk.0.join("filler")).unwrap();
    send(acknowledged).await.result();
    stack.audit(&["--tool", "feedback_send_feedback"], acknowledged + 2).await;
    stack.crash_and_restart().await;
    assert_eq!(total(&client.at(&stack.url("/mcp"))).await, acknowledged + 1);
    for part in ["gateway", "feedback"] {
        let check = "CREATE TEMP TABLE verdict (line CHECK (line = 'ok')); INSERT INTO verdict SELECT * FROM main.pragma_integrity_check";
        let url = format!("sqlite://{directory}/{part}.db");
        testkit::execute_at(&url, check).await;
    }
    drop(disk);
}

#[tokio::test(flavor = "multi_thread")]
async fn under_a_memory_cap_stalled_and_oversized_requests_are_refused_while_others_are_served() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let fixture = Fixture::start(Dialect::Modern).await;
    let config = format!(
        "[upstreams.test]\nurl = '{}'\n[limits]\nheader_timeout_seconds = {DEADLINE_SECONDS}\nbody_timeout_seconds = {DEADLINE_SECONDS}",
        fixture.url()
    );
    let stack = Stack::start(PROGRAM, Sandbox::new(&[("DATABASE_URL", "")]), &config).await;
    let (token, bystander) =
        (stack.token("--sub greedy").await, stack.client(Era::Legacy, "--sub other").await);
    until("it works", async || bystander.tool_names().await.contains(&"test_echo".into())).await;

    let address = stack.origin.trim_start_matches("http://");
    let pressure = async {
        let stalls = stall(address, &token).await;
        (
            stalls,
            exceed_each_limit(&Client::new(&stack.url("/mcp"), Some(&token), Era::Modern)).await,
        )
    };
    let mut waits = Vec::new();
    let others = async {
        loop {
            let started = Instant::now();
            bystander.call("test_echo", json!({ "text": "served" })).await.result();
            waits.push(started.elapsed());
            tokio::time::sleep(Duration::from_millis(150)).await;
        }
    };
    let (longest_stall, slowest_refusal) =
        tokio::select! { times = pressure => times, never = others => never };

    let peak = peak_memory(&stack);
    waits.sort();
    println!(
        "\npeak memory {peak}; last stall ended after {longest_stall:.1?}; slowest refusal {slowest_refusal:.1?}; \
         {} other calls, median {:.1?}, slowest {:.1?}",
        waits.len(),
        waits[waits.len() / 2],
        waits[waits.len() - 1]
    );
    assert!(
        longest_stall < Duration::from_secs(DEADLINE_SECONDS * 4)
            && slowest_refusal < Duration::from_secs(10)
            && waits[waits.len() / 2] < Duration::from_secs(DEADLINE_SECONDS)
    );
}

/// A thousand connections that stop: at once, in their headers, or early or late in a large body.
/// Another 250 send too many headers. Gives the longest that one was left open.
async fn stall(address: &str, token: &str) -> Duration {
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token}\r\nContent-Length: 4000000\r\n"
    );
    let kinds = [
        (String::new(), &[""][..]),
        (format!("{head}X-Padding: {}", "x".repeat(60_000)), &[""]),
        (format!("{head}X-Padding: {}", "x".repeat(300_000)), &["HTTP/1.1 431"]),
        (format!("{head}\r\n{{"), &["HTTP/1.1 408"]),
        (format!("{head}\r\n{}", " ".repeat(3 << 20)), &["HTTP/1.1 408", "HTTP/1.1 503"]),
    ];
    let mut connections = JoinSet::new();
    for (sent, answers) in kinds {
        let sent = std::sync::Arc::<str>::from(sent);
        for _ in 0..250 {
            let (mut stream, sent) =
                (TcpStream::connect(address).await.unwrap(), std::sync::Arc::clone(&sent));
            connections.spawn(async move {
                let (started, (mut reading, mut writing), mut reply) =
                    (Instant::now(), stream.split(), String::new());
                // Once it is refused, the rest may not be taken.
                let (_, read) = tokio::join!(
                    writing.write_all(sent.as_bytes()),
                    reading.read_to_string(&mut reply)
                );
                assert!(
                    answers.iter().any(|answer| reply.starts_with(answer)),
                    "{read:?}: {reply}"
                );
                started.elapsed()
            });
        }
    }
    connections.join_all().await.into_iter().max().unwrap()
}

/// Gives the longest that a refusal took.
async fn exceed_each_limit(client: &Client) -> Duration {
    let deep = (0..70).fold(json!(1), |inner, _| json!({ "a": inner }));
    let long_token = client.with_header("authorization", &format!("Bearer {}", "x".repeat(20_000)));
    let mut slowest = Duration::ZERO;
    for (client, tool, arguments, limit) in [
        (client, "test_echo", json!({ "text": "x".repeat(5 << 20) }), "limit of 4194304 bytes"),
        (client, "test_echo", deep, "limit of 64 levels"),
        (&long_token, "test_echo", json!({}), "limit of 16384 bytes"),
        (client, "test_big", json!({ "bytes": 17 << 20 }), "limit of 16777216 bytes"),
    ] {
        let request = client
            .post(client.message("tools/call", json!({ "name": tool, "arguments": arguments })));
        let started = Instant::now();
        assert_contains(testkit::Reply::of(request).await.text, limit);
        slowest = slowest.max(started.elapsed());
    }
    let burst = (0..1100).map(|_| client.call("test_slow", json!({ "ms": 2000 })));
    let replies = futures::future::join_all(burst).await;
    let refused = replies.iter().filter(|reply| reply.text.contains("600 calls a minute")).count();
    assert!((300..=520).contains(&refused), "{refused}: {:?}", replies.last());
    slowest
}
