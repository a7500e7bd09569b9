fn main() -> std::process::ExitCode {
    server_kit::standalone(command_agent_mcp::BLUEPRINT)
}
