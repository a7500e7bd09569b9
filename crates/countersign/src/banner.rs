//! What `up` prints once it is ready. Every command in it works as printed, from any directory.

use std::{io::IsTerminal, net::SocketAddr, time::Duration};

use countersign_gateway::{Commands, Installation, quote};
use identity::{ADMIN_ROLE, EVERY_NAMESPACE, LOCAL_REALM, Profile};

use crate::client::DEFAULT_URL;

const TOKEN_DAYS: u64 = 30;
const LINK_LIFETIME: Duration = Duration::from_hours(1);

/// Prints the banner. `servers` gives each namespace and its state.
pub(crate) async fn print(
    installation: &Installation,
    address: SocketAddr,
    public_url: &str,
    servers: &[(String, String)],
) -> anyhow::Result<()> {
    let settings = installation.settings();
    let user = settings.text("USER").or(settings.text("USERNAME")).unwrap_or("me");
    let commands = Commands::new(installation.location());
    let Commands { program, caveat, .. } = &commands;
    let mint = commands.with_data(&format!("token --sub {}", quote(user)));

    // Anywhere but on a terminal this text is a log, and must hold no token or link.
    let (token, link) = if std::io::stdout().is_terminal() {
        let (realm, scopes) = (LOCAL_REALM.to_owned(), [EVERY_NAMESPACE.to_owned()].into());
        let profile = Profile { realm, subject: user.to_owned(), scopes, ..Profile::default() };
        let auth = installation.stores().await?.auth;
        let token = auth
            .printed_tokens
            .issue("up", &profile, Duration::from_hours(24 * TOKEN_DAYS))
            .await?;
        let operator = Profile { roles: [ADMIN_ROLE.to_owned()].into(), ..profile };
        (token, auth.login_links.create(public_url, &operator, LINK_LIFETIME).await?)
    } else {
        let link =
            commands.with_data(&format!("login-link --sub {} --role {ADMIN_ROLE}", quote(user)));
        (format!("$({mint} --ttl {TOKEN_DAYS}d)"), link)
    };

    let local = format!("{}/mcp", service::local_url(address));
    let url =
        if local == DEFAULT_URL { String::new() } else { format!(" --url {}", quote(&local)) };
    let endpoint = format!("{public_url}/mcp");
    let mut lines = vec![format!("\nCountersign is listening at {local}")];
    lines.extend((endpoint != local).then(|| format!("Clients reach it at {endpoint}")));
    lines.push(String::new());
    let width = servers.iter().map(|(namespace, _)| namespace.len()).max().unwrap_or_default();
    lines.extend(servers.iter().map(|(namespace, state)| format!("  {namespace:width$}  {state}")));
    lines.extend([
        "\nOpen the console as the operator, with a link that works once:\n".to_owned(),
        format!("  {link}"),
        "\nIts first page is Approvals, where risky calls wait for a person. Press \"Try an approval\" there.".to_owned(),
        format!("\nConnect Claude Code, as `{user}` for {TOKEN_DAYS} days:\n"),
        format!(
            r#"  claude mcp add --transport http countersign {} --header "Authorization: Bearer {token}""#,
            quote(&endpoint)
        ),
        format!("\nOr try it from another terminal{caveat}:\n"),
        format!(r#"  {program} tools{url} --token "$({mint})""#),
    ]);
    if servers.iter().any(|(namespace, _)| namespace == feedback_mcp::BLUEPRINT.namespace) {
        let arguments = r#"'{"feedback": "Setting this up was easy."}'"#;
        lines.push(format!(
            r#"  {program} call feedback_send_feedback {arguments}{url} --token "$({mint})""#
        ));
    }
    // A closed stdout must not stop the gateway.
    let _ = crate::output::print(lines.join("\n") + "\n");
    Ok(())
}
