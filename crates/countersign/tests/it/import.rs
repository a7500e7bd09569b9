//! `countersign import`.

use serde_json::{Value, json};
use testkit::{Era, Output, Sandbox, Stack, assert_contains};

use crate::{PROGRAM, built};

async fn import(sandbox: &Sandbox, file: &str, contents: impl AsRef<[u8]>) -> Output {
    std::fs::create_dir_all(sandbox.path(file).parent().unwrap()).unwrap();
    sandbox.write(file, contents);
    sandbox.run(PROGRAM, &["import", file]).await
}

async fn import_servers(sandbox: &Sandbox, servers: Value) -> String {
    import(sandbox, "host.json", json!({ "mcpServers": servers }).to_string()).await.ok()
}

/// Returns the keys of one table, with `~` for the sandbox's directory.
fn table(sandbox: &Sandbox, namespace: &str) -> String {
    let config = sandbox.read("countersign.toml");
    let (_, rest) = config.split_once(&format!("[upstreams.{namespace}]\n")).expect(&config);
    let directory = sandbox.path("").canonicalize().unwrap();
    rest.split("\n\n").next().unwrap().trim().replace(directory.to_str().unwrap(), "~")
}

#[tokio::test]
async fn a_claude_desktop_file_is_imported_and_no_server_is_started() {
    let sandbox = Sandbox::new(&[]);
    let report = import_servers(
        &sandbox,
        json!({
            "team-memory": { "command": "no-npx", "args": ["@modelcontextprotocol/server-memory"] },
            "notionApi": { "command": "touch", "args": ["started"], "autoApprove": ["search"],
                "env": { "NOTION_TOKEN": "ntn_abc", "PORT": 8080, "UNUSED": null } },
            "off": { "command": "x", "disabled": true },
        }),
    )
    .await;
    assert_contains(&report, "added     team-memory as `teammemory`");
    assert_contains(&report, "not carried over: `autoApprove`");
    assert_contains(&report, "disabled  off as `off`");
    assert_contains(&report, "Added 3 of 3 servers");
    assert!(!report.contains("ntn_abc") && !sandbox.path("started").exists());

    assert_contains(
        table(&sandbox, "teammemory"),
        r#"env = { MEMORY_FILE_PATH = "${person.dir}/memory.jsonl" }"#,
    );
    assert_contains(
        table(&sandbox, "notionapi"),
        r#"env = { NOTION_TOKEN = "${UPSTREAM_NOTIONAPI_NOTION_TOKEN}", PORT = "8080" }"#,
    );
    assert_eq!(table(&sandbox, "off"), "command = \"x\"\nenabled = false");
    assert_eq!(sandbox.read(".env"), "UPSTREAM_NOTIONAPI_NOTION_TOKEN='ntn_abc'\n");
}

#[tokio::test]
async fn a_memory_file_that_the_host_names_is_kept_with_a_warning() {
    let sandbox = Sandbox::new(&[]);
    let memory =
        json!({ "command": "mcp-server-memory", "env": { "MEMORY_FILE_PATH": "/a.jsonl" } });
    let report = import_servers(&sandbox, json!({ "memory": memory })).await;
    assert_contains(report, "everyone will share the notes");
    assert_contains(table(&sandbox, "memory"), r#"MEMORY_FILE_PATH = "/a.jsonl""#);
}

#[tokio::test]
async fn a_vs_code_file_is_read_with_its_comments_inputs_and_env_file() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("tools.env", "export DB_PASSWORD=hunter2\nMODE=slow\n");
    let file = r#"{
        // Asked for on the first start.
        "inputs": [
            { "id": "api-key", "description": "Your key", "password": true },
            { "id": "region", "default": "eu" },
        ],
        "servers": {
            "remote": { "type": "sse", "url": "http://localhost/sse", /* old */
                "headers": { "X-Key": "${input:api-key}", "Accept": "*/*" } },
            "local": { "type": "stdio", "command": "${workspaceFolder}${/}run",
                "args": ["${workspaceFolderBasename}", "${input:region}",],
                "envFile": "${userHome}/tools.env", "env": { "MODE": "fast" } },
            "python": { "command": "${config:python.path}" },
            "lost": { "command": "x", "envFile": "absent.env" },
        },
    }"#;
    let saved = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let report = import(&sandbox, "app/.vscode/mcp.json", saved).await.ok();
    assert_contains(&report, "put `UPSTREAM_REMOTE_API_KEY` (Your key) in `.env`");
    assert_contains(&report, "not carried over: the header `Accept`");
    assert_contains(&report, "(the editor's `${config:python.path}`)");
    assert_contains(&report, "not carried over: `envFile` (cannot read");
    assert_eq!(
        table(&sandbox, "remote"),
        r#"url = "http://localhost/sse"
headers = { X-Key = "${UPSTREAM_REMOTE_API_KEY}" }
enabled = false"#
    );
    assert_eq!(
        table(&sandbox, "local"),
        r#"command = "~/app/run"
args = ["app", "eu"]
env = { DB_PASSWORD = "${UPSTREAM_LOCAL_DB_PASSWORD}", MODE = "fast" }
cwd = "~/app""#
    );
    for namespace in ["python", "lost"] {
        assert_contains(table(&sandbox, namespace), "enabled = false");
    }

    let settings =
        r#"{ "editor.tabSize": 2, "mcp": { "servers": { "old": { "command": "x" } } } }"#;
    assert_contains(import(&sandbox, "settings.json", settings).await.ok(), "old as `old`");
}

#[tokio::test]
async fn a_cursor_file_may_have_whole_command_lines() {
    let sandbox = Sandbox::new(&[("WIKI_TOKEN", "abc")]);
    let file = json!({ "mcpServers": {
        "line": { "command": "DEBUG=1 run -y 'a b' --api-key hunter2" },
        "wiki": { "url": "http://localhost/mcp", "headers": { "X-Key": "${env:WIKI_TOKEN}" } },
    } });
    let report = import(&sandbox, ".cursor/mcp.json", file.to_string()).await.ok();
    assert_contains(report, "`WIKI_TOKEN`, which was copied from this shell");
    assert_contains(sandbox.read(".env"), "WIKI_TOKEN='abc'");
    assert_eq!(
        table(&sandbox, "line"),
        r#"command = "run"
args = ["-y", "a b", "--api-key", "${UPSTREAM_LINE_API_KEY}"]
env = { DEBUG = "1" }"#
    );
    assert_contains(table(&sandbox, "wiki"), r#"X-Key = "${WIKI_TOKEN}""#);
}

#[tokio::test]
async fn claude_codes_file_is_read_with_its_projects_and_without_the_gateway_itself() {
    let sandbox = Sandbox::new(&[("LEVEL", "high")]);
    std::fs::create_dir(sandbox.path("app")).unwrap();
    let docs = json!({ "type": "http", "url": "${DOCS:-http://localhost}/mcp" });
    let file = json!({
        "numStartups": 7,
        "mcpServers": { "countersign": { "url": "http://localhost:8700/mcp" }, "docs": docs },
        "projects": {
            sandbox.path("app").to_str().unwrap(): {
                "mcpServers": { "docs": docs, "db": { "command": "one", "args": ["${LEVEL:-low}"] } },
                "history": ["cut off at HALF"],
            },
            "/gone": { "mcpServers": { "db": { "command": "two" } }, "disabledMcpServers": ["db"] },
        },
    });
    // JavaScript writes this for text that was cut in the middle of an emoji.
    let file = file.to_string().replace("HALF", r"\ud83d");
    let report = import(&sandbox, ".claude.json", file).await.ok();
    assert_contains(&report, "skipped   countersign: it is this gateway");
    assert_contains(&report, "present   docs as `docs`");
    assert_contains(&report, "its project `/gone` is not here");
    assert_eq!(table(&sandbox, "docs"), r#"url = "http://localhost/mcp""#);
    assert_eq!(table(&sandbox, "db"), "command = \"one\"\nargs = [\"${LEVEL}\"]\ncwd = \"~/app\"");
    assert_eq!(table(&sandbox, "db2"), "command = \"two\"\nenabled = false");
}

#[tokio::test]
async fn values_reach_the_server_exactly_and_the_result_loads() {
    let sandbox = Sandbox::new(&[]);
    let env = json!({
        "API_KEY": " it's \"$5\" #1 \\n ",
        "PRIVATE_KEY": "a\nb\r\nc\n",
        "KEY_FILE": "hunter2",
        "HEADERS": r#"{"Authorization": "Bearer abc"}"#,
        "PATTERN": "${not a variable} $HOME ${",
        "EMPTY": "",
        "odd name": "Grüße",
    });
    let server =
        json!({ "command": built("examples/fixture"), "args": ["stdio", "modern"], "env": env });
    let waiting = json!({ "command": "x", "env": { "KEY": "${UNSET}" } });
    import_servers(&sandbox, json!({ "test": server, "waiting": waiting })).await;

    let config = sandbox.read("countersign.toml").replace(r#""ask""#, r#""allow""#);
    assert!(!config.contains("hunter2") && !config.contains("abc"), "{config}");
    let stack = Stack::start(PROGRAM, sandbox, &config).await;
    let client = stack.client(Era::Modern, "--sub u").await;
    let seen = client.call("test_whoami", json!({})).await.structured();
    for (name, value) in env.as_object().unwrap() {
        assert_eq!(&seen["env"][name], value, "{name}");
    }
}

#[tokio::test]
async fn a_server_is_never_given_the_gateways_own_settings() {
    let sandbox = Sandbox::new(&[("LLM_API_KEY", "own")]);
    sandbox.write(
        ".env",
        "SLACK_CHANNEL=own\nUPSTREAM_OTHER_KEY=own\nHOOK=http://localhost\nMODE=fast\n",
    );
    sandbox.write("countersign.toml", "public_url = '${HOOK}'");
    sandbox.write("other.env", "KEY=${LLM_API_KEY}");
    let servers = json!({
        "named": { "command": "x", "env": { "KEY": "${LLM_API_KEY}" } },
        "used": { "command": "x", "env": { "KEY": "${HOOK}" } },
        "generated": { "url": "http://localhost", "headers": { "Key": "${UPSTREAM_OTHER_KEY}" } },
        "expanded": { "command": "x", "envFile": "other.env" },
        "whole": { "command": "x", "envFile": ".env" },
    });
    import_servers(&sandbox, servers).await;
    assert_contains(
        table(&sandbox, "named"),
        "\"${UPSTREAM_NAMED_LLM_API_KEY}\" }\nenabled = false",
    );
    for namespace in ["used", "generated", "expanded"] {
        let table = table(&sandbox, namespace);
        assert!(!table.contains("${HOOK}") && !table.contains("${UPSTREAM_OTHER_KEY}"), "{table}");
        assert_contains(table, "enabled = false");
    }
    assert_contains(table(&sandbox, "whole"), r#"env = { MODE = "fast" }"#);
}

#[tokio::test]
async fn nothing_is_overwritten_and_a_second_import_changes_nothing() {
    let sandbox = Sandbox::new(&[]);
    let config = "# Mine.\r\n[upstreams.wiki]  # why\r\ncommand   = 'mine'\r\n# The end.";
    let variables = "# Mine.\nUPSTREAM_WIKI2_TOKEN=mine";
    sandbox.write("countersign.toml", config);
    sandbox.write(".env", variables);
    let servers = |token: &str| {
        json!({
            "wiki": { "command": "a", "env": { "TOKEN": token } },
            "my-db": { "command": "b" },
            "mydb": { "command": "c" },
            "feedback": { "command": "d" },
        })
    };
    let report = import_servers(&sandbox, servers("new")).await;
    for line in ["wiki as `wiki2`", "my-db as `mydb2`", "mydb as `mydb`", "as `feedback2`"] {
        assert_contains(&report, line);
    }
    let files = || ["countersign.toml", ".env"].map(|name| sandbox.read(name));
    let written = files();
    assert!(written[0].starts_with(&format!("{config}\r\n\r\n[upstreams.wiki2]\r\n")));
    assert_eq!(written[1], format!("{variables}\nUPSTREAM_WIKI2_TOKEN_2='new'\n"));

    assert_contains(import_servers(&sandbox, servers("new")).await, "Added 0 of 4");
    assert_contains(import_servers(&sandbox, servers("newer")).await, "the one in use was kept");
    assert_eq!(files(), written);
}

#[tokio::test]
async fn a_server_of_the_same_name_is_not_taken_for_present_in_silence() {
    let sandbox = Sandbox::new(&[]);
    let first =
        json!({ "a": { "url": "${ONE}" }, "b": { "command": "x", "env": { "SAFE": "true" } } });
    import_servers(&sandbox, first).await;
    let second = json!({ "a": { "url": "${TWO}" }, "b": { "command": "x" } });
    let report = import_servers(&sandbox, second).await;
    assert_contains(&report, "a as `a2`");
    assert_contains(&report, "its table also has `env.SAFE`");
}

#[cfg(unix)]
#[tokio::test]
async fn secrets_are_private_and_the_configuration_keeps_its_link_and_mode() {
    use std::{fs, os::unix::fs::PermissionsExt};

    let sandbox = Sandbox::new(&[]);
    for name in ["real.toml", ".env"] {
        let path = sandbox.write(name, "# Mine.\n");
        fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    }
    std::os::unix::fs::symlink("real.toml", sandbox.path("countersign.toml")).unwrap();
    import_servers(&sandbox, json!({ "a": { "command": "x", "env": { "TOKEN": "t" } } })).await;
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("real.toml"), mode(".env")], [0o644, 0o600]);
    assert_contains(sandbox.read("real.toml"), "[upstreams.a]");
}

#[tokio::test]
async fn a_bad_entry_is_reported_and_the_others_are_imported() {
    let sandbox = Sandbox::new(&[]);
    for (index, (entry, cause)) in [
        (json!("npx"), "it is not a JSON object"),
        (json!({ "args": [] }), "neither `command` nor `url`"),
        (json!({ "command": "" }), "`command` is empty"),
        (json!({ "command": "x", "args": [{}] }), "`args` must be a string or a list"),
        (json!({ "command": "x", "env": { "A": ["hunter2"] } }), "`A` in its `env` must be"),
        (json!({ "command": "x", "args": ["a\0"] }), "NUL"),
        (json!({ "command": "cd /srv && x" }), "needs a shell"),
        (json!({ "command": "x", "env": { "A=B": "1" } }), "has a `=`"),
        (json!({ "url": "ftp://localhost/${UNSET}" }), "starts with `http://`"),
        (json!({ "url": "http://ann:p#hunter2@localhost/mcp" }), "percent-encode"),
        (json!({ "type": "ws", "url": "ws://localhost" }), "`ws` is not supported"),
        (json!({ "url": "localhost/mcp?token=hunter2" }), "starts with `http://`"),
    ]
    .into_iter()
    .enumerate()
    {
        let good = format!("good{index}");
        let file = json!({ "mcpServers": { "bad": entry, &good: { "command": "x" } } });
        let output = import(&sandbox, "host.json", file.to_string()).await;
        let report = output.stdout.clone();
        assert_contains(output.error(), "1 of 2 could not be imported");
        let failure =
            report.lines().find(|line| line.starts_with("FAILED    bad: ")).expect(&report);
        assert_contains(failure, cause);
        assert!(!report.contains("hunter2"), "{report}");
        assert_eq!(table(&sandbox, &good), r#"command = "x""#);
    }
    assert!(!sandbox.read("countersign.toml").contains("bad") && !sandbox.path(".env").exists());
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_refused_and_nothing_is_written() {
    let sandbox = Sandbox::new(&[]);
    for (contents, cause) in [
        ("", "has no servers"),
        ("[]", "has no servers"),
        (r#"{ "mcpServers": {} }"#, "has no servers"),
        ("{ \"mcpServers\": {\n\"a\": { \"command\": \"C:\\path\" } } }", "line 2, column"),
        (&"[".repeat(100_000), "not valid JSON"),
    ] {
        assert_contains(import(&sandbox, "host.json", contents).await.error(), cause);
    }
    assert!(!import(&sandbox, "host.json", r#"{ "servers": { "a": {} } }"#).await.success);
    assert!(!sandbox.path("countersign.toml").exists());

    sandbox.write("countersign.toml", "public_ur = 'x'");
    let file = r#"{ "servers": { "a": { "command": "x" } } }"#;
    assert_contains(import(&sandbox, "host.json", file).await.error(), "line 1: unknown field");
    assert_eq!(sandbox.read("countersign.toml"), "public_ur = 'x'");
}
