//! Everything that is built from one configuration. A reload replaces it whole, so a request sees
//! either the old or the new.

mod endpoint;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, ensure};
use axum::http::HeaderValue;
pub(crate) use endpoint::Endpoint;
use identity::{Issuer, TokenKind, Verifier};

use crate::{
    auth::{Provider, keys::KeyRing},
    config::{Config, Namespace, Origin, UpstreamConfig},
    limits::RateLimits,
    policy::Policy,
    upstream::{GatewayInfo, SharedResources, Spec, Supervised, Tuning, Upstream},
    util::Commands,
};

/// The origins that Claude and ChatGPT may send with their requests.
const HOSTED_AGENTS: [&str; 4] =
    ["https://claude.ai", "https://claude.com", "https://chatgpt.com", "https://chat.openai.com"];

/// One configuration, with the policy, verifier and upstreams that are built from it.
pub(crate) struct Snapshot {
    pub(crate) config: Config,
    pub(crate) public_url: String,
    pub(crate) verifier: Arc<Verifier>,
    pub(crate) provider: Option<Arc<Provider>>,
    pub(crate) policy: Policy,
    pub(crate) rate_limits: Arc<RateLimits>,
    /// The client for `[approvals.slack]`.
    pub(crate) slack: Option<slack_api::Client>,
    origins: Vec<String>,
    namespaces: Vec<String>,
    upstreams: BTreeMap<String, Arc<Supervised>>,
}

/// The settings that come from the process and not the file, so a reload does not change them.
pub(crate) struct ProcessSettings {
    pub(crate) listen_url: String,
    /// The built-in servers that run.
    pub(crate) built_in: BTreeMap<Namespace, UpstreamConfig>,
    /// The namespaces of all built-in servers, running or not.
    pub(crate) built_in_names: Vec<&'static str>,
    /// What each built-in server that is off needs.
    pub(crate) turning_on: BTreeMap<&'static str, String>,
    pub(crate) commands: Commands,
}

impl Snapshot {
    /// Builds a snapshot. It keeps from `previous` whatever is unchanged: connections, processes,
    /// keys and counters.
    pub(crate) async fn build(
        config: Config,
        process_settings: &ProcessSettings,
        shared: &SharedResources,
        keys: &KeyRing,
        previous: Option<&Self>,
    ) -> anyhow::Result<Self> {
        config.check_built_in_names(&process_settings.built_in_names)?;
        let verifier = match previous {
            Some(old) if verifies_alike(&old.config, &config) => Arc::clone(&old.verifier),
            _ => {
                let mut issuers = outside_issuers(&config)?;
                issuers.push(Issuer::gateway(TokenKind::Access, keys.source())?);
                Verifier::start(issuers, config.limits.token_bytes.get()).into()
            }
        };
        let rate_limits = match previous {
            Some(old) if old.config.limits == config.limits => Arc::clone(&old.rate_limits),
            _ => RateLimits::new(&config.limits).into(),
        };

        let slack = config.slack_api_url.clone().map(slack_api::Client::new).transpose()?;
        let built_in = process_settings.built_in.iter();
        let built_in = built_in
            .filter(|(name, _)| !config.disabled.contains(name))
            .map(|(name, table)| (name, (table, true)));
        let configured = config.upstreams.iter().map(|(name, table)| (name, (table, false)));
        let (mut upstreams, mut tunings) = (BTreeMap::new(), Vec::new());
        for (Namespace(name), (table, built_in)) in
            built_in.chain(configured).collect::<BTreeMap<_, _>>()
        {
            let (spec, tuning) =
                (Spec::new(table, &config, built_in), Tuning::new(name, table, &config));
            let supervised = match previous.and_then(|old| old.upstreams.get(name)) {
                Some(running) if running.upstream.spec == spec => {
                    tunings.push((&running.upstream, tuning));
                    Arc::clone(running)
                }
                _ => {
                    let upstream = Upstream::new(name, spec, tuning, shared).await;
                    upstream.with_context(|| format!("the upstream `{name}`"))?.start().into()
                }
            };
            upstreams.insert(name.clone(), supervised);
        }
        // Only now that nothing can fail, so a bad configuration changes nothing.
        for (upstream, tuning) in tunings {
            upstream.retune(tuning);
        }

        let public_url = config
            .public_url
            .as_ref()
            .map_or(&process_settings.listen_url, |Origin(url)| url)
            .clone();
        let mut origins: Vec<_> =
            config.allowed_origins.iter().map(|Origin(url)| url.clone()).collect();
        origins.extend([public_url.clone(), public_url.replace("//127.0.0.1:", "//localhost:")]);
        // A page on a hosted agent's origin has no business with a gateway on someone's own machine.
        if public_url.starts_with("https:") {
            origins.extend(HOSTED_AGENTS.map(String::from));
        }
        let (policy, namespaces) = (Policy::new(&config), upstreams.keys().cloned().collect());
        let provider = config.sign_in.clone().map(|config| Provider::new(config).into());
        Ok(Self {
            config,
            public_url,
            verifier,
            provider,
            policy,
            rate_limits,
            slack,
            origins,
            namespaces,
            upstreams,
        })
    }

    pub(crate) fn upstream(&self, namespace: &str) -> Option<&Arc<Upstream>> {
        self.upstreams.get(namespace).map(|supervised| &supervised.upstream)
    }

    pub(crate) fn upstreams(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.upstreams.values().map(|supervised| &supervised.upstream)
    }

    /// Returns a copy without upstreams. Replacing a snapshot with it lets them stop.
    pub(crate) fn without_upstreams(&self) -> Self {
        Self {
            config: Config::default(),
            public_url: self.public_url.clone(),
            verifier: Arc::clone(&self.verifier),
            provider: None,
            policy: Policy::new(&self.config),
            rate_limits: Arc::clone(&self.rate_limits),
            slack: None,
            origins: Vec::new(),
            namespaces: Vec::new(),
            upstreams: BTreeMap::new(),
        }
    }

    pub(crate) fn allows_origin(&self, origin: &HeaderValue) -> bool {
        self.origins.iter().any(|allowed| origin == allowed)
    }

    /// Returns the issuer from which clients get tokens.
    pub(crate) fn authorization_server(&self) -> &str {
        self.config.oauth.advertise.as_ref().map_or(&self.public_url, |issuer| issuer.get_ref())
    }

    pub(crate) fn gateway_info(&self) -> GatewayInfo<'_> {
        GatewayInfo { public_url: &self.public_url, namespaces: &self.namespaces }
    }

    pub(crate) fn namespaces(&self) -> &[String] {
        &self.namespaces
    }
}

/// Checks whether two configurations accept the same tokens, so that they can share a verifier.
fn verifies_alike(a: &Config, b: &Config) -> bool {
    // `Spanned` compares only its value, so moving a table in the file is no change.
    a.issuers == b.issuers && a.limits.token_bytes == b.limits.token_bytes
}

/// Creates the `[[issuers]]`, and refuses one that is listed twice.
pub(crate) fn outside_issuers(config: &Config) -> anyhow::Result<Vec<Issuer>> {
    let issuers = config.issuers.iter().enumerate().map(|(place, issuer)| {
        let name = issuer.get_ref().name();
        let build = || {
            let repeated =
                config.issuers.iter().take(place).any(|other| other.get_ref().name() == name);
            ensure!(
                !repeated,
                "`{name}` is listed twice; keep one table, with all its `audiences`"
            );
            issuer.get_ref().build(config.source.directory())
        };
        build().map_err(|error| config.source.error(&issuer.span(), error))
    });
    issuers.collect()
}
