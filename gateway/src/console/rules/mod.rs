//! The rules, with what each covers and how often it has matched. Admins can read this page.

mod terms;

use std::{collections::HashMap, sync::Arc};

use axum::extract::RawQuery;
use identity::Visibility;
use maud::{Markup, html};
use serde::Deserialize;
use web::{
    Problem, time,
    widgets::{Tone, badge, empty, heading},
};

use super::{SignedInUser, audit::PATH as AUDIT_PATH};
use crate::{
    audit::{self, Hits, RECENT_ROWS},
    config::{DEFAULT_LABEL, rule::RuleDecision},
    policy::{Kind, Offer, Rule},
};

pub(super) const PATH: &str = "/console/rules";
/// The most tools that are named for each rule, unless the page is for that rule alone.
const NAMED_TOOLS: usize = 30;

#[derive(Deserialize)]
struct Query {
    rule: Option<String>,
}

pub(super) async fn list(RawQuery(query): RawQuery, user: SignedInUser) -> Result<Markup, Problem> {
    user.require_admin()?;
    let Query { rule: only } = web::read_form(query.unwrap_or_default().as_bytes())?;
    let hits = audit::recent_hits(&user.gateway.backends.database, &user.person).await?;
    let offers = offers(&user);
    let mut covered: HashMap<_, Vec<_>> = HashMap::new();
    for offer in &offers {
        for rule in &offer.rules {
            covered.entry(Arc::as_ptr(rule)).or_default().push(&**offer);
        }
    }
    let rules = user.snapshot.policy.rules();
    let shown = rules.iter().filter(|rule| only.as_ref().is_none_or(|only| rule.label == *only));
    let limit = if only.is_some() { usize::MAX } else { NAMED_TOOLS };
    let content = html! {
        (heading("Rules", "What the configuration file says. Deny overrides ask, and ask overrides allow."))
        @if only.is_some() {
            p { a href=(PATH) { "All rules" } }
        } @else {
            (uncovered(&user, &offers, hits.get(DEFAULT_LABEL)))
        }
        @for rule in shown {
            @let covered = covered.get(&Arc::as_ptr(rule)).map_or(&[][..], Vec::as_slice);
            (card(&user, rule, covered, limit, hits.get(&rule.label)))
        }
        @if rules.is_empty() { (empty("There are no rules", "The operator can add them to the configuration file.")) }
        p.muted { "Hits are those of the last 7 days, among the latest " (RECENT_ROWS) " audit rows." }
    };
    Ok(user.page("Rules", &content))
}

/// The tools and prompts of the servers that the user may see.
fn offers(SignedInUser { snapshot, person, .. }: &SignedInUser) -> Vec<Arc<Offer>> {
    let is_operator = person.visibility() == Visibility::Everyone;
    let mut offers = Vec::new();
    for catalog in snapshot.upstreams().filter_map(|upstream| upstream.catalog()) {
        if is_operator || person.may_use(&catalog.namespace, true) {
            let entries = catalog.tools.entries.iter().chain(&catalog.prompts.entries);
            offers.extend(entries.map(|entry| entry.offer(&snapshot.policy)));
        }
    }
    offers
}

/// The default, and the writing tools that it decides.
fn uncovered(user: &SignedInUser, offers: &[Arc<Offer>], hits: Option<&Hits>) -> Markup {
    let is_for_all = |rule: &Arc<Rule>| rule.is_enforced() && rule.config.always_applies();
    let writes = offers.iter().filter(|offer| offer.kind == Kind::Tool && !offer.is_read_only());
    let (partly, writes): (Vec<_>, Vec<_>) = writes
        .map(|offer| &**offer)
        .filter(|offer| !offer.rules.iter().any(is_for_all))
        .partition(|offer| offer.rules.iter().any(|rule| rule.is_enforced()));
    let default = user.snapshot.config.policy.default;
    html! {
        section.card aria-label="Writing tools that no rule covers" {
            .spread { h2 { "Writing tools that no rule covers" } (decision_badge(default)) }
            p.muted {
                @match default {
                    RuleDecision::Allow => "A call that no rule matches runs, if its caller has the scope.",
                    RuleDecision::Ask => "A call that no rule matches waits for its caller's approval.",
                    RuleDecision::Deny => "A call that no rule matches is denied.",
                }
                @if default != RuleDecision::Allow { " Hits: " (hits_link(DEFAULT_LABEL, hits)) }
            }
            @if writes.is_empty() { p { "There are none." } }
            @for tools in writes.chunk_by(|a, b| a.namespace == b.namespace) {
                details open[writes.len() <= NAMED_TOOLS] {
                    summary { @if let Some(tool) = tools.first() { (tool.namespace) } ": " (tools.len()) }
                    (names(tools))
                }
            }
        }
        @if !partly.is_empty() {
            section.card aria-label="Covered in part" {
                h2 { "Covered in part" }
                p.muted { "Rules cover these writing tools only for some people or some arguments. The default decides the rest." }
                details open[partly.len() <= NAMED_TOOLS] { summary { "Tools: " (partly.len()) } (names(&partly)) }
            }
        }
    }
}

fn card(
    user: &SignedInUser,
    rule: &Rule,
    covered: &[&Offer],
    limit: usize,
    hits: Option<&Hits>,
) -> Markup {
    let (named, rest) = covered.split_at(covered.len().min(limit));
    html! {
        section.card aria-label=(rule.label) {
            .spread {
                h2 { (rule.label) }
                .tags {
                    @if !rule.is_enforced() { (badge("only_watching", Tone::Plain)) }
                    (decision_badge(rule.config.decision))
                }
            }
            dl.facts {
                @for (name, value) in terms::of(rule, &user.person) { dt { (name) } dd { (value) } }
                dt { "Hits" } dd { (hits_link(&rule.label, hits)) }
                @if !(rule.config.tools.is_empty() && rule.config.prompts.is_empty()) {
                    dt { "Covers now" }
                    dd {
                        @if covered.is_empty() { "Nothing" } @else { (names(named)) }
                        @if !rest.is_empty() {
                            a href=(web::with_query(PATH, &[("rule", &rule.label)])) { "And " (rest.len()) " more" }
                        }
                    }
                }
            }
        }
    }
}

fn decision_badge(decision: RuleDecision) -> Markup {
    let tone = match decision {
        RuleDecision::Allow => Tone::Good,
        RuleDecision::Ask => Tone::Waiting,
        RuleDecision::Deny => Tone::Bad,
    };
    badge(&decision.to_string(), tone)
}

fn names(offers: &[&Offer]) -> Markup {
    html! { .tags { @for offer in offers { span.tag { (offer.name) } } } }
}

fn hits_link(label: &str, hits: Option<&Hits>) -> Markup {
    html! {
        @match hits {
            Some(Hits { count, last }) => {
                a href=(web::with_query(AUDIT_PATH, &[("rule", label)])) { (count) (if *count == 1 { " request" } else { " requests" }) }
                ", most recently " (time(*last))
            }
            None => "None",
        }
    }
}
