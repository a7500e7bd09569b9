fn main() -> std::process::ExitCode {
    server_kit::standalone(drupal_actions_mcp::BLUEPRINT)
}
