//! `doctor`: checking the configuration and everything that it names.

use std::{fmt::Display, sync::Arc};

use anyhow::Context;
use futures::future::join_all;

use super::{
    Installation,
    catalogs::{BuiltInTools, Catalogs, built_in_catalogs, outside_upstream},
    connections,
    installation::{known_url, public_url},
    warnings,
};
use crate::{
    approvals::SlackApp,
    auth::Provider,
    call::CONNECTIONS_PATH,
    catalog::Catalog,
    config::{Config, Namespace},
    console::CALLBACK_PATH,
    policy::Policy,
    snapshot::outside_issuers,
    upstream::{AccountProblem, Fault, SharedResources, Upstream},
};

/// The result of one check.
pub enum Finding {
    Passed(String),
    Warning(String),
    Failed(String),
}

/// Checks the configuration, the database, and every issuer and upstream.
pub async fn diagnose(
    installation: &Installation,
    built_in_names: &[&str],
    built_in: &BuiltInTools,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let checked = |config: Config| config.check_built_in_names(built_in_names).map(|()| config);
    let config = installation.config().and_then(checked).context("configuration");
    findings.push(Finding::of(config.as_ref().map(|_| match installation.config_path() {
        path if path.exists() => format!("configuration: `{}`", path.display()),
        _ => "configuration: no file, so the defaults apply".to_owned(),
    })));
    let backends = installation.backends().await.context("database");
    findings.push(Finding::of(
        backends.as_ref().map(|_| "database: it opens, and has a signing key".to_owned()),
    ));

    let Ok(config) = config else { return findings };
    findings.extend(check_issuers(&config).await);
    let url = match &backends {
        Ok(backends) => known_url(&config, &backends.database).await.ok().flatten(),
        Err(_) => None,
    };
    findings.extend(check_sign_in(&config, url.as_deref()).await);
    if let Some(workspace) = SlackApp::check(&config).await {
        let passed = |name| format!("Slack app for approvals: both tokens work, in {name}");
        findings.push(Finding::of(workspace.map(passed).context("Slack app for approvals")));
    }
    if let Ok(backends) = backends {
        let mut catalogs = built_in_catalogs(built_in);
        let url = public_url(&config, &backends.database).await;
        let url = url.as_deref().unwrap_or("<public_url>");
        findings.extend(check_upstreams(&config, &backends.upstreams, url, &mut catalogs).await);
        findings.extend(connections::check_key(&backends.upstreams.connections).await);
        let warnings = warnings(&config, &Policy::new(&config), &catalogs);
        findings.extend(warnings.into_iter().map(Finding::Warning));
        backends.close().await;
    }
    findings
}

impl Finding {
    /// Turns a success into a passed check, and an error into a failed one.
    pub fn of(outcome: Result<String, impl Display>) -> Self {
        outcome.map_or_else(|error| Self::Failed(format!("{error:#}")), Self::Passed)
    }
}

async fn check_sign_in(config: &Config, public_url: Option<&str>) -> Vec<Finding> {
    let Some(table) = config.sign_in.clone() else { return Vec::new() };
    let name = format!("sign-in at {}", table.issuer);
    let redirect_uri = public_url.map(|url| format!("{url}{CALLBACK_PATH}"));
    match Provider::new(table).check(redirect_uri.as_deref()).await {
        Ok(doubts) => {
            let uri = redirect_uri.unwrap_or_else(|| format!("<public_url>{CALLBACK_PATH}"));
            let passed = Finding::Passed(format!(
                "{name}: it knows the client, whose redirect URI must be {uri}"
            ));
            let doubts = doubts.iter().map(|doubt| Finding::Warning(format!("{name}: {doubt}")));
            [passed].into_iter().chain(doubts).collect()
        }
        Err(error) => vec![Finding::Failed(format!("{name}: {error:#}"))],
    }
}

async fn check_issuers(config: &Config) -> Vec<Finding> {
    let issuers = match outside_issuers(config) {
        Ok(issuers) => issuers,
        Err(error) => return vec![Finding::Failed(format!("issuers: {error:#}"))],
    };
    let checks = issuers.iter().zip(&config.issuers).map(async |(issuer, table)| {
        let name = table.get_ref().name();
        let mut findings = vec![Finding::of(match issuer.check().await {
            Ok(count) => Ok(format!("issuer {name}: {count} signing key(s)")),
            Err(error) => Err(format!("issuer {name}: {error:#}; check `issuer`, or set `jwks_url`")),
        })];
        let advertised = config.oauth.advertise.as_ref().is_some_and(|chosen| chosen.get_ref() == name);
        match issuer.registration().await {
            Some(ways) if ways.is_empty() && !advertised => {}
            Some(ways) if ways.is_empty() => findings.push(Finding::Warning(format!(
                "issuer {name}: hosts cannot register themselves there; give each a client id in advance"
            ))),
            Some(ways) => findings.push(Finding::Passed(format!("issuer {name}: hosts can use {}", ways.join(" or ")))),
            None => {}
        }
        findings
    });
    join_all(checks).await.into_iter().flatten().collect()
}

async fn check_upstreams(
    config: &Config,
    shared: &SharedResources,
    public_url: &str,
    catalogs: &mut Catalogs,
) -> Vec<Finding> {
    let checks = config.upstreams.iter().map(async |(Namespace(name), table)| {
        let mut findings = Vec::new();
        let catalog = match outside_upstream(name, table, config, shared).await {
            Ok(upstream) => Box::pin(check_upstream(&upstream, public_url, &mut findings)).await,
            Err(error) => {
                findings.push(Finding::Failed(format!("upstream {name}: {error:#}")));
                None
            }
        };
        (name, findings, catalog)
    });
    let disabled = |Namespace(name): &_| format!("upstream {name}: off; it has `enabled = false`");
    let mut findings: Vec<_> = config.disabled.iter().map(disabled).map(Finding::Passed).collect();
    for (name, found, catalog) in join_all(checks).await {
        findings.extend(found);
        catalogs.insert(name.clone(), catalog);
    }
    findings
}

/// Adds what it finds to `findings`, and returns the upstream's catalog if it gave one.
async fn check_upstream(
    upstream: &Upstream,
    public_url: &str,
    findings: &mut Vec<Finding>,
) -> Option<Arc<Catalog>> {
    let name = &upstream.namespace;
    let about = |text: &dyn Display| format!("upstream {name}: {text:#}");
    if let Some(server) = upstream.oauth_server() {
        let checked = server.check(public_url).await;
        findings.push(Finding::of(checked.map(|way| about(&way)).map_err(|error| about(&error))));
    }
    let outcome = upstream.probe().await;
    findings.push(match &outcome {
        Ok(catalog) => Finding::Passed(about(&format!("{} tool(s)", catalog.tools.entries.len()))),
        Err(Fault::NotConnected(AccountProblem::Missing)) => Finding::Passed(about(&format!(
            "nobody has connected yet; its tools are read once someone does, at {public_url}{CONNECTIONS_PATH}/{name}"
        ))),
        // A process's last lines end the text, and usually name the fix.
        Err(fault) if !fault.last_lines().is_empty() => Finding::Failed(about(&fault.report())),
        Err(fault) => Finding::Failed(about(&format!("{fault}; check that it runs, and `[upstreams.{name}]`"))),
    });
    let catalog = upstream.would_serve(outcome.ok()?);
    if !catalog.held.is_empty() {
        let held =
            format!("{} change(s) are held; see `countersign review {name}`", catalog.held.len());
        findings.push(Finding::Warning(about(&held)));
    }
    let withheld = catalog.withheld.iter();
    findings.extend(withheld.map(|reason| Finding::Warning(about(&format!("withheld: {reason}")))));
    Some(catalog.into())
}
