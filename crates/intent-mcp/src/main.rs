fn main() -> std::process::ExitCode {
    server_kit::standalone(intent_mcp::BLUEPRINT)
}
