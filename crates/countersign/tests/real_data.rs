//! Real servers' host entries and tool lists, from the LiveMCPBench data set. No server is started.
//! Run by `just test-real-data DIR`.

#![cfg(test)]

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    io::Write as _,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use testkit::{
    Client, Era, Sandbox, Stack, assert_contains,
    fixture::{Dialect, Fixture},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_countersign");

fn path(name: &str) -> PathBuf {
    Path::new(&std::env::var("REAL_DATA").expect("`REAL_DATA` names the directory")).join(name)
}

fn read(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(name)).unwrap()).unwrap()
}

/// Imports the host's file, and returns each server's namespace.
async fn import(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let file = path("host-config.json");
    let report = sandbox.run(PROGRAM, &["import", file.to_str().unwrap()]).await.ok();
    assert_contains(&report, "Added 70 of 70 servers");
    let added = report.lines().filter_map(|line| line.strip_prefix("added")?.split_once(" as "));
    added
        .map(|(name, namespace)| (name.trim().into(), namespace.trim_matches('`').into()))
        .collect()
}

/// Reads every page of tools, by name.
async fn list_tools(client: &Client) -> BTreeMap<String, Value> {
    let (mut tools, mut params) = (BTreeMap::new(), json!({}));
    loop {
        let reply = client.request("tools/list", params).await;
        for tool in reply.result()["tools"].as_array().unwrap() {
            tools.insert(tool["name"].as_str().unwrap().to_owned(), tool.clone());
        }
        let Some(cursor) = reply.result().get("nextCursor") else { return tools };
        params = json!({ "cursor": cursor });
    }
}

#[tokio::test]
async fn every_server_is_imported_as_written_and_the_result_loads() {
    // With nothing on the `PATH`, no launcher could run even by mistake.
    let sandbox = Sandbox::new(&[("PATH", "/nonexistent")]);
    let namespaces = import(&sandbox).await;
    let text = sandbox.read("countersign.toml");
    let config: toml_edit::DocumentMut = text.parse().unwrap();
    assert_eq!(config["upstreams"].as_table().unwrap().len(), 70);

    for (name, entry) in read("host-config.json")["mcpServers"].as_object().unwrap() {
        let table = &config["upstreams"][&namespaces[name]];
        let args = table["args"].as_array().unwrap().iter().map(|arg| arg.as_str());
        assert_eq!(table["command"].as_str(), entry["command"].as_str(), "{name}");
        assert_eq!(args.collect::<Value>(), entry["args"], "{name}");
        for (variable, value) in entry["env"].as_object().into_iter().flatten() {
            assert_eq!(table["env"][variable].as_str(), value.as_str(), "{name}");
        }
        assert!(table.get("enabled").is_none(), "{name}");
    }

    let stack = Stack::start(PROGRAM, sandbox, &text).await;
    for namespace in namespaces.values() {
        stack.process.wait_for(&format!("namespace=\"{namespace}\"")).await;
    }
}

/// A gateway in front of a fixture for each server, and the tools that it must list. `more` ends
/// its configuration.
async fn serve_tools(more: &str) -> (Stack, Vec<Fixture>, Vec<Value>) {
    let namespaces = import(&Sandbox::new(&[])).await;
    let (mut config, mut fixtures, mut expected) = (String::new(), Vec::new(), Vec::new());
    for (name, tools) in read("tool-lists.json").as_object().unwrap() {
        let (namespace, tools) = (&namespaces[name], tools.as_array().unwrap());
        let fixture = Fixture::start(Dialect::Stateless).await;
        fixture.state().extra_tools.clone_from(tools);
        fixture.state().lists_only_extra_tools = true;
        writeln!(config, "upstreams.{namespace}.url = '{}'", fixture.url()).unwrap();
        fixtures.push(fixture);
        for mut tool in tools.iter().cloned() {
            tool["name"] = format!("{namespace}_{}", tool["name"].as_str().unwrap()).into();
            expected.push(tool);
        }
    }
    assert_eq!(expected.len(), 527);

    let stack = Stack::start(PROGRAM, Sandbox::new(&[]), &(config + more)).await;
    for namespace in namespaces.values() {
        stack.process.wait_for(&format!("the server is up namespace=\"{namespace}\"")).await;
    }
    (stack, fixtures, expected)
}

#[tokio::test]
async fn a_search_for_each_step_of_a_task_finds_most_of_its_tools() {
    let (stack, _fixtures, _) = serve_tools("[toolsets.all]\ntools = '*'\nsearch = true").await;
    let client = stack.client(Era::Modern, "--sub u").await.at(&stack.url("/mcp/all"));
    let (mut needed, mut found) = (0, 0);
    for line in std::fs::read_to_string(path("tool-tasks.jsonl")).unwrap().lines() {
        let (task, mut names) = (serde_json::from_str::<Value>(line).unwrap(), Vec::new());
        for step in task["steps"].as_array().unwrap() {
            let result =
                client.call("gateway_find_tools", json!({ "query": step })).await.structured();
            let tools = result["tools"].as_array().unwrap();
            assert!(tools.len() <= 5);
            names.extend(
                tools
                    .iter()
                    .map(|tool| json!(tool["name"].as_str().unwrap().split_once('_').unwrap().1)),
            );
        }
        let tools = task["tools"].as_array().unwrap();
        needed += tools.len();
        found += tools.iter().filter(|tool| names.contains(tool)).count();
    }
    writeln!(std::io::stdout(), "{found} of {needed} tools are among the first five").unwrap();
    assert!(needed == 251 && found >= 175, "{found} of {needed}");
}

#[tokio::test]
async fn every_tool_is_listed_unchanged_under_its_imported_namespace() {
    let (stack, _fixtures, expected) = serve_tools("").await;
    for client in stack.clients("--sub u").await {
        let listed = list_tools(&client).await;
        for tool in &expected {
            assert_eq!(listed.get(tool["name"].as_str().unwrap()), Some(tool));
        }
    }
}
