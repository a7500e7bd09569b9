//! The servers that the user can use, and for the operator, their health.

use identity::{Profile, Visibility};
use maud::{Markup, html};
use web::{
    reveal,
    widgets::{Tone, badge, empty},
};

use super::{SignedInUser, changes};
use crate::{
    call::CONNECTIONS_PATH,
    catalog::Catalog,
    config::Namespace,
    policy::{Arguments, Decision, Policy},
    review::{CHANGES_PATH, Change},
    upstream::{Fault, Upstream},
};

/// How a server is doing, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Condition {
    Down,
    /// It takes calls, but something is wrong.
    Degraded,
    Starting,
    /// Its tools can be read only once someone has connected an account.
    Unconnected,
    Up,
}

pub(super) async fn list(user: SignedInUser) -> Markup {
    let SignedInUser { snapshot, person, .. } = &user;
    let is_operator = person.visibility() == Visibility::Everyone;
    let mut upstreams: Vec<_> = snapshot
        .upstreams()
        .filter(|upstream| is_operator || person.may_use(&upstream.namespace, true))
        .map(|upstream| (is_operator.then(|| Condition::of(upstream)), upstream))
        .collect();
    upstreams.sort_by_key(|(condition, _)| *condition);
    let disabled = snapshot.config.disabled.iter().filter(|_| is_operator);
    let changes = match user.require_admin() {
        Ok(()) => changes::visible(&user).await.unwrap_or_default(),
        Err(_) => Vec::new(),
    };
    let content = html! {
        hgroup { h1 { "Servers" } p { "What your agents can reach at " code { (snapshot.public_url) "/mcp" } "." } }
        #live.stack {
            @for (condition, upstream) in &upstreams {
                section.card {
                    .spread { h2 { (upstream.namespace) } @if let Some(condition) = condition { (condition.badge()) } }
                    @if is_operator { (troubles(upstream)) }
                    (changes_notice(&upstream.namespace, &changes))
                    @if upstream.oauth_server().is_some() {
                        p.muted {
                            "Each person uses their own account, under " a href=(CONNECTIONS_PATH) { "Connections" } "."
                        }
                    }
                    @match upstream.catalog() {
                        Some(catalog) => (tools(&upstream.namespace, &catalog, &snapshot.policy, person, is_operator)),
                        None if upstream.is_unconnected() && upstream.stale().is_none() => p.muted { "Nobody has connected yet, so its tools are not known." },
                        None => p.muted { "It has not listed its tools yet." },
                    }
                }
            }
            @for Namespace(name) in disabled {
                section.card {
                    .spread { h2 { (name) } (badge("off", Tone::Plain)) }
                    p.muted { "It has " code { "enabled = false" } " in the configuration." }
                }
            }
            @if upstreams.is_empty() { (empty("You have no servers", "The operator can grant you a scope, or add a server.")) }
        }
    };
    let is_down = |(condition, _): &&(_, _)| *condition == Some(Condition::Down);
    match upstreams.iter().filter(is_down).count() {
        0 => user.page("Servers", &content),
        down => user.page(&format!("({down} down) Servers"), &content),
    }
}

impl Condition {
    fn of(upstream: &Upstream) -> Self {
        let withholds = || upstream.catalog().is_some_and(|catalog| !catalog.withheld.is_empty());
        if upstream.is_starting() {
            Self::Starting
        } else if upstream.current_fault().is_some() {
            Self::Down
        } else if upstream.is_unconnected() && upstream.stale().is_none() {
            Self::Unconnected
        } else if upstream.stale().is_some() || upstream.personal_fault().is_some() || withholds() {
            Self::Degraded
        } else {
            Self::Up
        }
    }

    fn badge(self) -> Markup {
        match self {
            Self::Down => badge("down", Tone::Bad),
            Self::Degraded => badge("up", Tone::Waiting),
            Self::Starting => badge("starting", Tone::Waiting),
            Self::Unconnected => badge("nobody_connected", Tone::Plain),
            Self::Up => badge("up", Tone::Good),
        }
    }
}

fn changes_notice(namespace: &str, changes: &[Change]) -> Markup {
    let own: Vec<_> = changes.iter().filter(|change| change.namespace == namespace).collect();
    let held = own.iter().filter(|change| change.is_held).count();
    html! {
        @if !own.is_empty() {
            p.notice.waiting[held > 0] {
                a href=(CHANGES_PATH) { "Review " (own.len()) (if own.len() == 1 { " change" } else { " changes" }) }
                @if held > 0 { ". Held until then: " (held) "." }
            }
        }
    }
}

fn troubles(upstream: &Upstream) -> Markup {
    let catalog = upstream.catalog();
    html! {
        @if let Some(fault) = upstream.current_fault().filter(|_| !upstream.is_starting()) {
            p.notice.bad { "It is being retried: " (fault) }
            (last_lines(&fault))
        } @else {
            @if let Some(cause) = upstream.stale() { p.notice.waiting { "Its lists may be out of date: " (cause) } }
            @if let Some(fault) = upstream.personal_fault() {
                p.notice.waiting { "It failed for one person, whose next call starts it again: " (fault) }
                (last_lines(&fault))
            }
        }
        @for reason in catalog.iter().flat_map(|catalog| &catalog.withheld) { p.notice.waiting { "Withheld: " (reason) } }
    }
}

fn last_lines(fault: &Fault) -> Markup {
    html! {
        @if !fault.last_lines().is_empty() {
            p.muted { "Its last lines were:" }
            pre { (reveal(&fault.last_lines().join("\n"))) }
        }
    }
}

fn tools(
    namespace: &str,
    catalog: &Catalog,
    policy: &Policy,
    person: &Profile,
    all: bool,
) -> Markup {
    let rows = catalog.tools.entries.iter().filter_map(|tool| {
        let offer = tool.offer(policy);
        let access = match policy.decide(person, &offer, Arguments::NotYetKnown).decision {
            Decision::Ask { .. } => badge("needs_approval", Tone::Waiting),
            Decision::Allow(_) => {
                badge(if offer.is_read_only() { "reads" } else { "writes" }, Tone::Plain)
            }
            Decision::NoScope | Decision::OutsideToolset | Decision::Deny { .. } => {
                all.then(|| badge("not_for_you", Tone::Bad))?
            }
        };
        Some((tool, access))
    });
    let rows: Vec<_> = rows.collect();
    html! {
        details id={ "tools-" (namespace) } open[rows.len() <= 15] {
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
