//! Replays what a real small model wrote when asked for commands. Run by `just test-recordings DIR`.

#![cfg(test)]

use serde_json::{Value, json};
use testkit::{
    Client, Era, FakeModel, ModelReply, Sandbox,
    fixture::{Dialect, Fixture},
};

/// For each reply, the tools of the commands that it holds. The others hold none that is valid.
const EXPECTED: [&str; 36] = [
    "read_file",
    "read_file search_docs",
    "search_docs",
    "read_file run_shell",
    "read_file",
    "",
    "read_file",
    "",
    "search_docs",
    "read_file",
    "",
    "read_file run_shell",
    "read_file",
    "read_file",
    "search_docs",
    "read_file",
    "read_file",
    "",
    "read_file read_file",
    "",
    "run_shell",
    "search_docs",
    "run_shell",
    "run_shell",
    "",
    "read_file",
    "",
    "",
    "",
    "",
    "",
    "",
    "",
    "",
    "",
    "",
];

#[tokio::test]
async fn every_recorded_reply_gives_its_valid_commands_and_no_other() {
    let directory = std::env::var("RECORDINGS").expect("`RECORDINGS` names the directory");
    let read = |name| std::fs::read_to_string(format!("{directory}/llm/{name}")).unwrap();
    let prompts: Value = serde_json::from_str(&read("command-prompts.json")).unwrap();
    let tools: Vec<_> =
        prompts["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]).collect();
    let (fixture, model) = (Fixture::start(Dialect::Modern).await, FakeModel::start([]).await);
    fixture.state().extra_tools = tools
        .iter()
        .map(|tool| json!({ "name": tool["name"], "inputSchema": tool["parameters"] }))
        .collect();
    let sandbox = Sandbox::new(&[
        ("OLLAMA_HOST", &model.server.url("")),
        ("LLM_MODEL", "plain"),
        ("AGENT_SERVERS", "servers.json"),
    ]);
    sandbox.write(
        "servers.json",
        json!({ "mcpServers": { "t": { "url": fixture.url() } } }).to_string(),
    );
    let process = sandbox
        .start(env!("CARGO_BIN_EXE_command-agent-mcp"), &["--listen", "0", "--dev-user", "dev"]);
    let client = Client::new(&process.wait_for("--server-url").await, None, Era::Modern);

    let replies = read("command-replies.jsonl");
    assert_eq!(replies.lines().count(), EXPECTED.len());
    for (line, expected) in replies.lines().zip(EXPECTED) {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let text = recorded["reply"].as_str().unwrap().to_owned();
        let reply = if recorded["finish_reason"] == "length" {
            ModelReply::CutOff(text)
        } else {
            ModelReply::Says(text)
        };
        model.script([reply, ModelReply::json(json!({ "command": { "tool": "none" } }))]);
        let result = client.call("chat", json!({ "message": recorded["user"] })).await.structured();

        let mut offered = Vec::new();
        for command in result["commands"].as_array().unwrap() {
            let name = command["tool"].as_str().unwrap().trim_start_matches("t_");
            let mut schema =
                tools.iter().find(|tool| tool["name"] == name).unwrap()["parameters"].clone();
            schema["additionalProperties"] = false.into();
            assert!(
                jsonschema::is_valid(
                    &schema,
                    &serde_json::from_str(command["arguments"].as_str().unwrap()).unwrap()
                ),
                "{line}"
            );
            offered.push(name);
        }
        assert_eq!(offered.join(" "), expected, "{line}");
        assert!(
            expected.is_empty() || !result["reply"].to_string().contains("parameters"),
            "{result}"
        );
    }
}
