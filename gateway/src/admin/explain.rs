//! `explain`: what would happen to a call, and why.

use anyhow::{anyhow, bail};
use identity::Caller;
use wire::{RawJson, RawObject};

use super::{
    Installation,
    catalogs::{BuiltInTools, built_in_catalogs, outside_upstream},
};
use crate::{
    call,
    config::{Config, Namespace},
    policy::{Decision, MatchedRule, Offer, Policy},
    protocol::ToolName,
};

/// What the rules would do with a call, with the reason in words.
pub struct Explanation {
    pub access: Access,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    Allowed,
    Ask,
    Denied,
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
        // A name without a namespace is in no catalog, and gets a suggestion below.
        let (namespace, local) = ToolName::split(tool).unwrap_or(("", tool));
        if config.disabled.contains(&Namespace(namespace.to_owned())) {
            let reason = format!("`{namespace}` is turned off by `enabled = false`");
            return Ok(Explanation { access: Access::Denied, reason });
        }
        let mut catalogs = built_in_catalogs(built_in);
        for (Namespace(name), upstream) in &config.upstreams {
            let upstream = outside_upstream(name, upstream, &config, &backends.upstreams).await?;
            let mut catalog = upstream.catalog();
            if name == namespace
                && catalog.as_ref().is_none_or(|known| known.tools.get(local).is_none())
            {
                match upstream.probe().await {
                    Ok(fresh) => catalog = Some(upstream.would_serve(fresh).into()),
                    Err(fault) if catalog.is_none() => {
                        bail!("`{name}` has never listed its tools: {}", fault.report())
                    }
                    Err(_) => {}
                }
            }
            catalogs.insert(name.clone(), catalog);
        }
        backends.close().await;

        let policy = Policy::new(&config);
        let catalog = catalogs.get(namespace).and_then(Option::as_ref);
        let Some(entry) = catalog.and_then(|catalog| catalog.tools.get(local)) else {
            if catalog.is_some_and(|catalog| catalog.holds_tool(tool)) {
                let reason =
                    format!("`{tool}` is new, and is held until `countersign review` accepts it");
                return Ok(Explanation { access: Access::Denied, reason });
            }
            let all = catalogs.values().flatten().flat_map(|catalog| &catalog.tools.entries);
            let hint = crate::util::did_you_mean(tool, all.map(|entry| entry.canonical.as_str()));
            return Ok(Explanation {
                access: Access::Denied,
                reason: format!("no catalog has the tool `{tool}`{hint}"),
            });
        };

        let (offer, schema) = (entry.offer(&policy), &entry.input_schema);
        let mut params = arguments
            .map(|sent| RawObject::from([("arguments", sent.clone())]))
            .unwrap_or_default();
        let ruling =
            call::clean_and_decide(&policy, &config.limits, caller, &offer, schema, &mut params)
                .map_err(|refusal| anyhow!("{}", refusal.message()))?;
        let (access, mut reason) = describe(ruling.decision, &offer, caller, &config);
        if let Some(watched) = MatchedRule::describe_watched(&ruling.matched) {
            reason = format!("{reason} (watching: {watched})");
        }
        Ok(Explanation { access, reason })
    }
}

fn describe(
    decision: Decision,
    offer: &Offer,
    caller: &Caller,
    config: &Config,
) -> (Access, String) {
    let Offer { namespace, name: tool, .. } = offer;
    let scope = caller.scope_for(namespace).unwrap_or_default();
    match decision {
        Decision::Allow(None) => {
            (Access::Allowed, format!("the scope `{scope}` grants `{tool}`, and no rule matches"))
        }
        Decision::Allow(Some(rule)) => (
            Access::Allowed,
            format!("the scope `{scope}` grants `{tool}`, and a rule ({rule}) allows it"),
        ),
        Decision::Ask { rule, terms } => {
            let approvers = terms.approvers("the caller");
            let obstacle = terms.obstacle(caller, config).map(|why| format!(". {why}"));
            let obstacle = obstacle.unwrap_or_default();
            (
                Access::Ask,
                format!("a rule ({rule}) holds `{tool}` for the approval of {approvers}{obstacle}"),
            )
        }
        Decision::NoScope if offer.is_read_only() => (
            Access::Denied,
            format!("`{tool}` needs the scope `{namespace}` or `{namespace}:read`"),
        ),
        Decision::NoScope => (
            Access::Denied,
            format!("`{tool}` is not read-only, so it needs the scope `{namespace}`"),
        ),
        Decision::OutsideToolset => (Access::Denied, format!("the toolset does not have `{tool}`")),
        Decision::Deny { rule, why } => {
            (Access::Denied, format!("a rule ({rule}) denies `{tool}`. {why}"))
        }
    }
}
