fn main() -> std::process::ExitCode {
    server_kit::standalone(slack_feedback_mcp::BLUEPRINT)
}
