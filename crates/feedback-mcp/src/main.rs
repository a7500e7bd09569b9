fn main() -> std::process::ExitCode {
    server_kit::standalone(feedback_mcp::BLUEPRINT)
}
