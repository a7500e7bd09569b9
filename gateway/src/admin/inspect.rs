//! Looking at an installation without serving it: `explain` and `doctor`.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, anyhow, bail};
use futures::future::join_all;
use identity::Caller;
use serde_json::Value;
use wildmatch::WildMatch;
use wire::{RawJson, RawObject};

use super::Installation;
use crate::{
    auth::Provider,
    call,
    catalog::{Catalog, Listing},
    config::{Config, Namespace, UpstreamConfig},
    console::CALLBACK_PATH,
    policy::{Decision, Kind, Policy, Survey},
    snapshot::outside_issuers,
    upstream::{Shared, Spec, Tuning, Upstream},
};

/// Each built-in server's namespace and tool definitions.
pub type BuiltInTools = BTreeMap<String, Vec<RawJson>>;

/// By namespace; `None` where the upstream has never answered.
type Catalogs = BTreeMap<String, Option<Arc<Catalog>>>;

pub struct Explanation {
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Allowed,
    Ask,
    Denied,
}

pub enum Finding {
    Fine(String),
    Doubtful(String),
    Broken(String),
}

impl Installation {
    /// Says whether `caller` may call `tool`, by the same steps as a real call. Runs nothing.
    pub async fn explain(
        &self,
        built_in: &BuiltInTools,
        caller: &Caller,
        tool: &str,
        arguments: Option<&RawJson>,
    ) -> anyhow::Result<Explanation> {
        let (config, backends) = (self.config()?, self.backends().await?);
        let (namespace, local) = tool.split_once('_').unwrap_or(("", tool));
        let mut catalogs = built_in_catalogs(built_in);
        for (Namespace(name), upstream) in &config.upstreams {
            let upstream = outside_upstream(name, upstream, &config, &backends.upstreams).await?;
            let mut catalog = upstream.catalog();
            if name == namespace
                && catalog.as_ref().is_none_or(|known| known.tools.get(local).is_none())
            {
                match upstream.probe().await {
                    Ok(fresh) => catalog = Some(fresh.into()),
                    Err(fault) if catalog.is_none() => {
                        bail!("`{name}` has never listed its tools: {fault}")
                    }
                    Err(_) => {}
                }
            }
            catalogs.insert(name.clone(), catalog);
        }
        backends.close().await;

        let policy = Policy::new(&config);
        let catalog = catalogs.get(namespace).and_then(Option::as_ref);
        let Some((catalog, entry)) =
            catalog.and_then(|c| Some((c, c.named(Kind::Tool).get(local)?)))
        else {
            let all = catalogs.values().flatten().flat_map(|catalog| &catalog.tools.entries);
            let hint = crate::util::did_you_mean(tool, all.map(|entry| &*entry.canonical));
            return Ok(Explanation {
                verdict: Verdict::Denied,
                reason: format!("no catalog has the tool `{tool}`{hint}"),
            });
        };

        let (offer, schema) = (catalog.offer(entry), &entry.input_schema);
        let mut params = arguments
            .map(|sent| RawObject::from([("arguments", sent.clone())]))
            .unwrap_or_default();
        let decision =
            call::clean_and_decide(&policy, &config.limits, caller, offer, schema, &mut params)
                .map_err(|refusal| anyhow!("{}", refusal.message()))?;
        let scope = caller.scope_for(namespace).unwrap_or_default();
        let (verdict, reason) = match decision {
            Decision::Allow(None) => (
                Verdict::Allowed,
                format!("the scope `{scope}` grants `{tool}`, and no rule matches"),
            ),
            Decision::Allow(Some(rule)) => (
                Verdict::Allowed,
                format!("the scope `{scope}` grants `{tool}`, and a rule ({rule}) allows it"),
            ),
            Decision::Ask { rule, terms } => (
                Verdict::Ask,
                format!(
                    "a rule ({rule}) holds `{tool}` for the approval of {}",
                    terms.approvers("the caller")
                ),
            ),
            Decision::NoScope if offer.read_only => (
                Verdict::Denied,
                format!("`{tool}` needs the scope `{namespace}` or `{namespace}:read`"),
            ),
            Decision::NoScope => (
                Verdict::Denied,
                format!("`{tool}` is not read-only, so it needs the scope `{namespace}`"),
            ),
            Decision::Deny { rule, why } => {
                (Verdict::Denied, format!("a rule ({rule}) denies `{tool}`. {why}"))
            }
        };
        Ok(Explanation { verdict, reason })
    }

    /// Checks the configuration, the database, and every issuer and upstream.
    pub async fn examine(&self, built_in: &BuiltInTools) -> Vec<Finding> {
        let mut findings = Vec::new();
        let config = self.config().context("configuration");
        findings.push(Finding::of(config.as_ref().map(|_| match self.config_path() {
            path if path.exists() => format!("configuration: `{}`", path.display()),
            _ => "configuration: no file, so the defaults apply".to_owned(),
        })));
        let backends = self.backends().await.context("database");
        findings.push(Finding::of(
            backends.as_ref().map(|_| "database: it opens, and has a signing key".to_owned()),
        ));

        let Ok(config) = config else { return findings };
        findings.extend(examine_issuers(&config).await);
        if let Some(table) = config.sign_in.clone() {
            let name = format!("sign-in at {}", table.issuer);
            let url = config.public_url.as_ref().map_or("<public_url>", |origin| &origin.0);
            let fine = format!(
                "{name}: it knows the client, whose redirect URI must be {url}{CALLBACK_PATH}"
            );
            findings
                .push(Finding::of(Provider::new(table).check().await.map(|()| fine).context(name)));
        }
        if let Ok(backends) = backends {
            let mut catalogs = built_in_catalogs(built_in);
            findings.extend(examine_upstreams(&config, &backends.upstreams, &mut catalogs).await);
            findings.extend(doubts(&config, &catalogs).into_iter().map(Finding::Doubtful));
            backends.close().await;
        }
        findings
    }
}

impl Finding {
    pub fn of(outcome: Result<String, impl std::fmt::Display>) -> Self {
        outcome.map_or_else(|error| Self::Broken(format!("{error:#}")), Self::Fine)
    }
}

async fn outside_upstream(
    name: &str,
    table: &UpstreamConfig,
    config: &Config,
    shared: &Shared,
) -> anyhow::Result<Upstream> {
    Upstream::new(name, Spec::new(table, config, false), Tuning::new(table, config), shared).await
}

fn built_in_catalogs(built_in: &BuiltInTools) -> Catalogs {
    let catalog = |(namespace, tools): (&String, &Vec<_>)| {
        let listing = Listing { tools: tools.clone(), ..Listing::default() };
        (namespace.clone(), Some(Catalog::new(&namespace.as_str().into(), listing).into()))
    };
    built_in.iter().map(catalog).collect()
}

async fn examine_issuers(config: &Config) -> Vec<Finding> {
    let issuers = match outside_issuers(config) {
        Ok(issuers) => issuers,
        Err(error) => return vec![Finding::Broken(format!("issuers: {error:#}"))],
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
            Some(ways) if ways.is_empty() => findings.push(Finding::Doubtful(format!(
                "issuer {name}: hosts cannot register themselves there; give each a client id in advance"
            ))),
            Some(ways) => findings.push(Finding::Fine(format!("issuer {name}: hosts can use {}", ways.join(" or ")))),
            None => {}
        }
        findings
    });
    join_all(checks).await.into_iter().flatten().collect()
}

async fn examine_upstreams(
    config: &Config,
    shared: &Shared,
    catalogs: &mut Catalogs,
) -> Vec<Finding> {
    let probes = config.upstreams.iter().map(async |(Namespace(name), upstream)| {
        let probe = async {
            anyhow::Ok(outside_upstream(name, upstream, config, shared).await?.probe().await?)
        };
        (name, Box::pin(probe).await)
    });
    let mut findings = Vec::new();
    for (name, outcome) in join_all(probes).await {
        findings.push(Finding::of(match &outcome {
            Ok(catalog) => Ok(format!("upstream {name}: {} tool(s)", catalog.tools.entries.len())),
            Err(fault) => Err(format!(
                "upstream {name}: {fault:#}; check that it runs, and `[upstreams.{name}]`"
            )),
        }));
        let withheld = outcome.iter().flat_map(|catalog| &catalog.withheld);
        findings.extend(
            withheld
                .map(|reason| Finding::Doubtful(format!("upstream {name}: withheld: {reason}"))),
        );
        catalogs.insert(name.clone(), outcome.ok().map(Arc::new));
    }
    findings
}

/// What is valid in the configuration, but probably not what was meant.
pub(crate) fn doubts(config: &Config, catalogs: &Catalogs) -> Vec<String> {
    let mut survey = Survey { outside_realms: config.outside_realms(), ..Survey::default() };
    let mut shared_uris = BTreeMap::new();
    for (namespace, catalog) in catalogs {
        let Some(catalog) = catalog else {
            survey.unseen.push(namespace);
            continue;
        };
        for entry in catalog.tools.entries.iter().chain(&catalog.prompts.entries) {
            let properties = entry.input_schema.get("properties").and_then(Value::as_object);
            survey.offers.push((
                catalog.offer(entry),
                properties.map(|all| all.keys().map(String::as_str).collect()),
            ));
        }
        for uri in catalog.resources.keys().chain(catalog.templates.keys()) {
            survey.uris.push(uri);
            let others = catalogs.iter().filter(|(other, _)| *other != namespace);
            for (other, _) in
                others.filter(|(_, other)| other.as_ref().is_some_and(|c| c.claims(uri)))
            {
                shared_uris.entry((other.min(namespace), other.max(namespace))).or_insert(uri);
            }
        }
    }

    let mut doubts = Policy::new(config).doubts(&survey);
    for pattern in config
        .limits
        .tools
        .keys()
        .filter(|pattern| !survey.may_match(Kind::Tool, &WildMatch::new(pattern)))
    {
        doubts.push(format!("the rate limit for `{pattern}` matches no tool"));
    }
    doubts.extend(shared_uris.into_iter().map(|((one, other), uri)| {
        format!("`{one}` and `{other}` offer the same resources, such as `{uri}`; `/mcp` withholds those from callers of both")
    }));
    doubts
}
