//! The page on which a person decides one call.

use approval::State;
use axum::{
    extract::{Path, RawQuery},
    http::{StatusCode, header},
    response::IntoResponse,
};
use identity::{LOCAL_REALM, Profile};
use maud::{Markup, html};
use web::{Problem, reveal, time, with_code};
use wire::RawJson;

use super::{arguments, grants, preview, status};
use crate::{
    approvals::{Approval, LIST_PATH, MAX_REASON, Preview},
    console::{SignedInUser, interrupted::KeptReason},
    protocol::ToolName,
};

/// The query by which an open page asks whether the state has changed.
const STATE_ONLY: &str = "state";

async fn find(user: &SignedInUser, id: &str) -> Result<Approval, Problem> {
    match user.gateway.approvals.get_for(id, &user.person).await? {
        Some(approval) => Ok(approval),
        None => Err(not_yours(user, id).await),
    }
}

/// The page for a link that was opened with the wrong account, or that leads nowhere.
async fn not_yours(user: &SignedInUser, id: &str) -> Problem {
    let SignedInUser { gateway, person, .. } = user;
    let caller = gateway.approvals.get(id).await.ok().flatten().map(|approval| approval.caller);
    let why = match caller {
        Some(caller) if caller.realm != person.realm => {
            "This approval is for people who sign in another way."
        }
        Some(caller) if caller.org != person.org => {
            "This approval belongs to another organization."
        }
        _ => "There is no approval for you at this link.",
    };
    user.not_found(why, &Approval::path_of(id))
}

pub(super) async fn show(
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
    user: SignedInUser,
    reason: KeptReason,
) -> Result<impl IntoResponse, Problem> {
    let (approvals, approval) = (&user.gateway.approvals, find(&user, &id).await?);
    let top = top(&user, &approval).await?;
    if query.as_deref() == Some(STATE_ONLY) {
        return Ok((reason.clearing, user.page(approval.tool.as_str(), &top)));
    }
    let (arguments, preview) = (approvals.arguments(&id).await?, approvals.preview(&id).await?);
    let choices = choices(&user, &approval, arguments.as_ref(), &reason.text);
    let call = tokio::task::spawn_blocking(move || call(arguments.as_ref(), preview.as_ref()));
    let content = html! {
        .stack.narrow {
            (top)
            (history(&approvals.earlier(&approval).await?))
            (call.await.map_err(Problem::internal)?)
            .card { (facts(&approval)) }
            (choices)
        }
    };
    Ok((reason.clearing, user.page(approval.tool.as_str(), &content)))
}

pub(super) async fn receipt(
    Path(id): Path<String>,
    user: SignedInUser,
) -> Result<impl IntoResponse, Problem> {
    let approval = find(&user, &id).await?;
    if approval.status.state.is_open() {
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "It has no receipt yet",
            "An approval has one once it has ended.",
        ));
    }
    let receipt = user.gateway.approvals.receipt(&approval).await.map_err(Problem::internal)?;
    let file = format!(r#"attachment; filename="receipt-{}.jwt""#, approval.id);
    Ok((
        [
            (header::CONTENT_TYPE, "application/jose".to_owned()),
            (header::CONTENT_DISPOSITION, file),
        ],
        receipt,
    ))
}

/// The title and the state, which stay up to date. They come first, so that a phone shows the outcome.
async fn top(user: &SignedInUser, approval: &Approval) -> Result<Markup, Problem> {
    let (approvals, state) = (&user.gateway.approvals, approval.status.state);
    let waits_for_user = approval.waits_for(&user.person);
    let mut waiting = approvals.pending_for(&user.person).await?;
    waiting.retain(|other| other.id != approval.id && other.waits_for(&user.person));
    let next =
        waiting.iter().find(|other| other.created_at >= approval.created_at).or(waiting.first());
    let result = approvals.example_result(approval, &user.person).await?;
    let tool = html! { code { (approval.tool) } };
    Ok(html! {
        #live.stack aria-live="polite" data-source={ (approval.path()) "?" (STATE_ONLY) } {
            nav.spread aria-label="Approvals" {
                a href=(LIST_PATH) data-key="u" { "All approvals" }
                @if let Some(next) = next {
                    a #next.button.primary[!waits_for_user] href=(next.path()) data-key="n" { "Next (" (waiting.len()) " waiting)" }
                }
            }
            hgroup data-state=(if waits_for_user { "yours" } else { state.name() }) {
                @match &approval.brief.summary {
                    Some(summary) => h1 { (reveal(summary)) },
                    None if state == State::Pending => h1 { "Run " (tool) "?" },
                    None => h1 { (tool) },
                }
                p {
                    @if approval.brief.summary.is_some() { (tool) " " }
                    @if let Some(description) = describe_tool(user, &approval.tool) { (description) }
                }
            }
            section.card.outcome {
                .spread {
                    (status::state_badge(approval))
                    @if !state.is_open() { a href={ (approval.path()) "/receipt" } { "Signed receipt" } }
                }
                @if state == State::Pending { (pending(user, approval)) } @else { (status::outcome(approval)) }
                @for vote in &approval.votes { (status::vote(approval, vote)) }
                @if let Some(result) = result { pre { (format!("{result:.2000}")) } }
            }
        }
    })
}

fn pending(user: &SignedInUser, approval: &Approval) -> Markup {
    let (needed, may_approve) = (approval.terms.people, approval.may_approve(&user.person));
    html! {
        p {
            @if !may_approve || needed > 1 { "It needs the approval of " bdi { (approval.approvers()) } ". " }
            @if needed > 1 { (approval.yeses().count()) " of " (needed) " have approved, and one no ends it. " }
            @if approval.terms.runs_on_approval {
                "Once approved, it runs at once, with exactly these arguments. "
            } @else {
                "Once approved, it waits for the agent to repeat its call, and then runs with exactly these arguments. "
            }
            "It expires at " (time(approval.status.deadline)) "."
        }
        @if !may_approve {
            @match approval.terms.obstacle(&approval.caller, &user.snapshot.config) {
                Some(why) => p.notice.waiting { (with_code(&why)) },
                None if approval.caller.realm == LOCAL_REALM => {
                    p.muted { "They can sign in with a link from " code { "countersign login-link" } "." }
                }
                None => {}
            }
        }
    }
}

fn describe_tool(user: &SignedInUser, tool: &ToolName) -> Option<String> {
    user.snapshot.upstream(tool.namespace())?.catalog()?.tools.get(tool.local())?.summary()
}

fn history(earlier: &[Approval]) -> Markup {
    html! {
        @if !earlier.is_empty() {
            section.card.warned[earlier.iter().any(|approval| approval.no().is_some())] {
                h2 { "This same call was asked for before" }
                @for approval in earlier {
                    .spread { a href=(approval.path()) { (time(approval.created_at)) } (status::state_badge(approval)) }
                    @for vote in &approval.votes { (status::vote(approval, vote)) }
                }
            }
        }
    }
}

fn call(arguments: Option<&RawJson>, preview: Option<&Preview>) -> Markup {
    html! {
        @if let Some(Preview { kind, text, is_cut, .. }) = preview {
            section.card {
                h2 { "What it would change" }
                (preview::show(*kind, text))
                @if *is_cut { p.notice.waiting { "The preview is too long, so its end is not shown." } }
            }
        }
        section.card { h2 { "Arguments" } (arguments::show(arguments)) }
    }
}

fn facts(approval: &Approval) -> Markup {
    let Profile { realm, subject, org, .. } = &approval.caller;
    let (rules, people) = (approval.rules(), approval.terms.people);
    html! {
        dl.facts {
            dt { "Asked by" }
            dd {
                strong { (reveal(approval.caller.display_name())) } " "
                small {
                    @if approval.caller.display_name() != subject { (reveal(subject)) }
                    @if let Some(org) = org { " of " bdi { (org) } }
                    @if realm != LOCAL_REALM { " at " (realm) }
                }
            }
            @if approval.owner != *subject { dt { "Owner" } dd { (reveal(&approval.owner)) } }
            dt { "Through" }
            dd { (reveal(approval.client.as_deref().unwrap_or("A client that gave no name"))) }
            dt { "Asked at" }
            dd { (time(approval.created_at)) }
            dt { (if rules.len() == 1 { "Rule" } else { "Rules" }) }
            dd { @for rule in rules { p { (rule) } } }
            @if let Some(reason) = &approval.terms.reason { dt { "Why" } dd.prose { (reason) } }
            dt { "Needs" }
            dd { @if people == 1 { "1 person: " } bdi { (approval.approvers()) } }
        }
    }
}

/// Apart from the state, so that no link leads to the buttons without the arguments. The style
/// sheet hides them once the state has moved on.
fn choices(
    user: &SignedInUser,
    approval: &Approval,
    arguments: Option<&RawJson>,
    reason: &str,
) -> Markup {
    let (state, waits_for_user) = (approval.status.state, approval.waits_for(&user.person));
    let no = match state {
        State::Pending => "Deny",
        State::Approved => "Withdraw the approval",
        _ => return html! {},
    };
    html! {
        @if approval.may_deny(&user.person) {
            form.card data-while=(if waits_for_user { "yours" } else { state.name() }) method="post" action=(approval.path()) {
                (user.frame.csrf_field())
                label { "Reason (optional; the agent is told it if you say no)" textarea name="reason" rows="2" maxlength=(MAX_REASON) { (reason) } }
                @if waits_for_user { (grants::offer(approval, arguments)) }
                .actions {
                    @if waits_for_user { button.primary name="decision" value="approve" data-key="a" { "Approve" } }
                    button.danger name="decision" value="deny" data-key="d" { (no) }
                }
                small.keys { "Keys: " @if waits_for_user { kbd { "a" } " approve, " } kbd { "d" } " say no, " kbd { "n" } " next, " kbd { "u" } " all approvals" }
            }
        }
    }
}
