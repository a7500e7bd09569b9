//! A server's `main`.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, bail};
use service::Settings;
use store::{Location, Owner};
use url::Url;

use crate::{Access, Blueprint, Setup, flags::Flags};

/// Runs one server as its own process.
pub fn standalone(blueprint: Blueprint) -> ExitCode {
    service::run_main(async move {
        let flags = Flags::parse_for(&blueprint);
        if flags.health_check {
            return service::check_health(flags.listen).await;
        }
        flags.log_format.install();
        let shutdown = service::shutdown_signal()?;
        let settings = Settings::from_env()
            .with(service::GATEWAY_URL, flags.gateway_url.as_ref().map_or("", Url::as_str));
        let access = flags.access(
            blueprint.namespace,
            blueprint.claim_setting.and_then(|name| settings.text(name)),
        )?;
        service::export_metrics(flags.metrics_listen).await?;

        service::export_traces(&settings, blueprint.name)?;
        let location = Location::choose(&settings, flags.data_dir.path())?;
        let server = match blueprint.build(&settings, &location).await? {
            Setup::On(server) => server,
            Setup::Off(advice) => bail!("{} is not set up: {advice}", blueprint.name),
        };

        if let (Some(subject), Access::Tokens { authorization_server: realm, origin, .. }) =
            (&flags.login_link, &access)
        {
            let logins = server
                .logins
                .as_ref()
                .context("this server's pages take users' own tokens, and no link")?;
            let origin = origin.clone().unwrap_or_else(|| service::local_url(flags.listen));
            let link = logins.create_link(&origin, &Owner::new(realm, subject)).await?;
            writeln!(std::io::stdout(), "{link}")?;
            return Ok(ExitCode::SUCCESS);
        }
        if let (Access::Development(caller), true) = (&access, flags.stdio) {
            let words: Vec<_> =
                std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
            suggest_inspector(&shlex::try_join(words.iter().map(String::as_str))?);
            server.serve_stdio(blueprint, caller.clone(), shutdown).await?;
            return Ok(ExitCode::SUCCESS);
        }

        let listener = service::listen(flags.listen, "--listen").await?;
        let url = format!("{}/mcp", service::local_url(listener.local_addr()?));
        tracing::info!("{} is at {url} ({})", blueprint.name, server.summary);
        if matches!(access, Access::Development(_)) {
            suggest_inspector(&format!("--transport http --server-url {url}"));
            if server.has_pages() {
                tracing::info!("its pages are at {}", url.trim_end_matches("mcp"));
            }
        }
        // An address in `Host` cannot come from DNS rebinding, so our own is always allowed.
        let mut hosts = flags.allowed_host;
        hosts.push(listener.local_addr()?.to_string());
        server.serve(blueprint, listener, access, hosts, shutdown).await;
        Ok(ExitCode::SUCCESS)
    })
}

fn suggest_inspector(target: &str) {
    let command = format!("npx @modelcontextprotocol/inspector {target}");
    let _ = writeln!(std::io::stderr(), "Try it in MCP Inspector:\n  {command}");
}
