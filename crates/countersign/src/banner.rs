//! What `up` prints once it is ready. Every command in it works as printed, from any directory.

use std::{borrow::Cow, io::IsTerminal, net::SocketAddr, path::Path, time::Duration};

use countersign_gateway::Installation;
use identity::{ADMIN_ROLE, EVERY_NAMESPACE, LOCAL_REALM, Profile};
use store::Location;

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
    let program = program();
    let (place, caveat) = match installation.location() {
        Location::Sqlite(dir) if Some(dir) == service::DataDir::platform_default().as_ref() => {
            (String::new(), "")
        }
        Location::Sqlite(dir) => (format!(" --data-dir {}", quote_path(dir)), ""),
        Location::Postgres(_) => (String::new(), ", with the same DATABASE_URL set"),
    };
    let mint = format!("{program} token --sub {}{place}", quote(user));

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
        let link = format!("{program} login-link --sub {} --role {ADMIN_ROLE}{place}", quote(user));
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

/// Returns the command that runs this program: its name if `PATH` leads here, or else its path, as
/// under `cargo run`.
fn program() -> String {
    let name = env!("CARGO_BIN_NAME");
    let Ok(own) = std::env::current_exe().and_then(|path| path.canonicalize()) else {
        return name.to_owned();
    };
    let on_path = which::which(name).ok().and_then(|path| path.canonicalize().ok());
    if on_path.as_ref() == Some(&own) { name.to_owned() } else { quote_path(&own) }
}

fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy()).into_owned()
}
