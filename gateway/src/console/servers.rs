//! The servers that the user can use, and for the operator, their health.

use identity::{Profile, Visibility};
use maud::{Markup, html};
use web::widgets::{Tone, badge, empty};

use super::SignedInUser;
use crate::{
    catalog::Catalog,
    policy::{Arguments, Decision, Policy},
    upstream::Upstream,
};

pub(super) async fn list(user: SignedInUser) -> Markup {
    let SignedInUser { snapshot, person, .. } = &user;
    let is_operator = person.visibility() == Visibility::Everyone;
    let upstreams: Vec<_> = snapshot
        .upstreams()
        .filter(|upstream| is_operator || person.may_use(&upstream.namespace, true))
        .collect();
    let content = html! {
        hgroup { h1 { "Servers" } p { "What your agents can reach at " code { (snapshot.public_url) "/mcp" } "." } }
        @for upstream in &upstreams {
            @let catalog = upstream.catalog();
            section.card {
                .spread { h2 { (upstream.namespace) } @if is_operator { (health(upstream)) } }
                @if is_operator {
                    @if let Some(fault) = upstream.current_fault() { p.notice.bad { "It is being retried: " (fault) } }
                    @else if let Some(cause) = upstream.stale() { p.notice.waiting { "Its lists may be out of date: " (cause) } }
                    @for reason in catalog.iter().flat_map(|catalog| &catalog.withheld) { p.notice.waiting { "Withheld: " (reason) } }
                }
                @match &catalog {
                    Some(catalog) => (tools(catalog, &snapshot.policy, person, is_operator)),
                    None => p.muted { "It has not listed its tools yet." },
                }
            }
        }
        @if upstreams.is_empty() { (empty("You have no servers", "The operator can grant you a scope, or add a server.")) }
    };
    user.page("Servers", &content)
}

fn health(upstream: &Upstream) -> Markup {
    if upstream.current_fault().is_none() {
        badge("up", Tone::Good)
    } else {
        badge("down", Tone::Bad)
    }
}

fn tools(catalog: &Catalog, policy: &Policy, person: &Profile, all: bool) -> Markup {
    let rows = catalog.tools.entries.iter().filter_map(|tool| {
        let offer = catalog.offer(tool);
        let access = match policy.decide(person, offer, Arguments::NotYetKnown) {
            Decision::Ask { .. } => badge("needs_approval", Tone::Waiting),
            Decision::Allow(_) => {
                badge(if offer.read_only { "reads" } else { "writes" }, Tone::Plain)
            }
            Decision::NoScope | Decision::Deny { .. } => {
                all.then(|| badge("not_for_you", Tone::Bad))?
            }
        };
        Some((tool, access))
    });
    let rows: Vec<_> = rows.collect();
    html! {
        details open[rows.len() <= 15] {
            summary { (rows.len()) (if rows.len() == 1 { " tool" } else { " tools" }) }
            table {
                @for (tool, access) in rows {
                    tr {
                        td { code { (tool.canonical) } small { (tool.summary().unwrap_or_default()) } }
                        td.end { (access) }
                    }
                }
            }
        }
    }
}
