//! The servers that are built in.

use anyhow::Context;
use countersign_gateway::{BuiltInTools, Installation};
use server_kit::{Blueprint, Setup};

pub(crate) const BUILT_IN: &[Blueprint] = &[
    feedback_mcp::BLUEPRINT,
    slack_feedback_mcp::BLUEPRINT,
    drupal_actions_mcp::BLUEPRINT,
    intent_mcp::BLUEPRINT,
    command_agent_mcp::BLUEPRINT,
];

/// Returns every part that stores data, starting with the gateway.
pub(crate) fn parts() -> Vec<&'static store::Part> {
    [&countersign_gateway::DATA]
        .into_iter()
        .chain(BUILT_IN.iter().map(|server| server.data))
        .collect()
}

pub(crate) fn names() -> Vec<&'static str> {
    BUILT_IN.iter().map(|server| server.namespace).collect()
}

/// Returns the namespaces that the configuration keeps from the built-in servers: those of its own
/// upstreams, and those that it turns off.
pub(crate) fn taken(installation: &Installation) -> anyhow::Result<Vec<String>> {
    Ok([installation.namespaces()?, installation.disabled_namespaces(&names())?].concat())
}

/// Sets up each built-in server whose namespace is not among `taken`. `gateway_url` is empty
/// when no gateway runs.
pub(crate) async fn set_up(
    installation: &Installation,
    taken: &[String],
    gateway_url: &str,
) -> Vec<(Blueprint, anyhow::Result<Setup>)> {
    let (mut servers, mut settings) =
        (Vec::new(), installation.settings().clone().with(service::GATEWAY_URL, gateway_url));
    // With no outside issuer, there is only one realm that the site's users can be from.
    if installation.outside_realms().is_ok_and(|realms| realms.is_empty()) {
        settings = settings.or("DRUPAL_REALM", identity::LOCAL_REALM);
    }
    for blueprint in
        BUILT_IN.iter().filter(|blueprint| !taken.iter().any(|name| name == blueprint.namespace))
    {
        let setup = blueprint.build(&settings, installation.location()).await;
        servers.push((*blueprint, setup.context(blueprint.name)));
    }
    servers
}

pub(crate) fn tools_of(servers: &[(Blueprint, anyhow::Result<Setup>)]) -> BuiltInTools {
    let running = servers.iter().filter_map(|(blueprint, setup)| match setup {
        Ok(Setup::On(server)) => Some((blueprint.namespace.to_owned(), server.tool_definitions())),
        _ => None,
    });
    running.collect()
}
