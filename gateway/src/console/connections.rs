//! The accounts that a person has connected, for themselves and for the services that they own.

use axum::{
    Extension,
    extract::{Path, RawQuery},
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use web::{
    ExternalRedirect, Problem, time,
    widgets::{Tone, badge, empty, heading},
};

use super::{
    Posted, SignedInUser,
    connect::{Party, connect_button},
    widgets::scope_tags,
};
use crate::{audit::Outcome, call::CONNECTIONS_PATH, connections::Connection};

#[derive(Deserialize)]
pub(super) struct ListQuery {
    /// The server that the person has just come back from.
    connected: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct NoFields {}

/// One server, as one party stands with it.
struct Row {
    namespace: String,
    /// `None` if the party can no longer use the server.
    host: Option<String>,
    connection: Option<Connection>,
}

pub(super) async fn list(
    user: SignedInUser,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let ListQuery { connected } = web::read_form(query.unwrap_or_default().as_bytes())?;
    let mut sections = Vec::new();
    for party in Party::all(&user).await? {
        let rows = rows(&user, &party).await.map_err(Problem::internal)?;
        sections.extend((!rows.is_empty()).then_some((party, rows)));
    }
    let mut all_rows = sections.iter().flat_map(|(_, rows)| rows);
    let just_connected =
        all_rows.find(|row| row.connection.is_some() && Some(&row.namespace) == connected.as_ref());
    let content = html! {
        (heading("Connections", "Your own accounts at servers that need one. Your agents act there as you."))
        @if let Some(row) = just_connected {
            p.notice.good role="status" { strong { (row.namespace) } " is connected. You can go back to your agent." }
        }
        @for (party, rows) in &sections {
            section.stack {
                @if let Some(name) = &party.service {
                    hgroup { h2 { "For the service " (name) } p { "Whoever has its token acts as the account that you connect." } }
                }
                @for row in rows { (card(&user, party, row)) }
            }
        }
        @if sections.is_empty() {
            (empty("No server needs an account", html! {
                "The operator can add one, such as Notion or Linear, with " code { "countersign add" } "."
            }))
        }
    };
    Ok((Extension(ExternalRedirect), user.page("Connections", &content)).into_response())
}

/// Lists the servers that a party can connect, and then its connections to any others.
async fn rows(user: &SignedInUser, party: &Party) -> anyhow::Result<Vec<Row>> {
    let upstreams = user.snapshot.upstreams().filter(|upstream| party.may_use(upstream));
    let servers: Vec<_> = upstreams.filter_map(|upstream| upstream.oauth_server()).collect();
    let mut rows = Vec::new();
    for server in &servers {
        let (namespace, host) = (server.namespace.to_string(), Some(server.host().to_owned()));
        rows.push(Row { namespace, host, connection: server.connection_of(&party.holder).await? });
    }
    for connection in user.gateway.connections().list(&party.holder).await? {
        if !servers.iter().any(|server| server.has(&connection)) {
            let namespace = connection.namespace.clone();
            rows.push(Row { namespace, host: None, connection: Some(connection) });
        }
    }
    Ok(rows)
}

fn card(user: &SignedInUser, party: &Party, Row { namespace, host, connection }: &Row) -> Markup {
    let missing = connection.as_ref().map(Connection::missing_scopes).unwrap_or_default();
    let state = match (host, connection) {
        (None, _) => badge("no_longer_used", Tone::Plain),
        (_, None) => badge("not_connected", Tone::Plain),
        _ if !missing.is_empty() => badge("needs_more_access", Tone::Waiting),
        _ => badge("connected", Tone::Good),
    };
    let disconnect = web::with_query(
        &format!("{CONNECTIONS_PATH}/{namespace}/disconnect"),
        &[("credential", party.holder.credential())],
    );
    html! {
        section.card aria-label=(party.describe(namespace)) {
            .spread {
                div {
                    .tags { h2 { (namespace) } (state) }
                    small {
                        (host.as_deref().unwrap_or("Your agents can no longer reach this server"))
                        @if let Some(connection) = connection { " · since " (time(connection.created_at)) }
                    }
                }
                .actions {
                    @if host.is_some() && (connection.is_none() || !missing.is_empty()) {
                        (connect_button(user, namespace, &party.holder, None))
                    }
                    @if connection.is_some() {
                        form method="post" action=(disconnect) { (user.frame.csrf_field()) button.danger { "Disconnect" } }
                    }
                }
            }
            @if let Some(connection) = connection.as_ref().filter(|connection| !connection.scopes.is_empty() || !missing.is_empty()) {
                dl.facts {
                    @if !connection.scopes.is_empty() { dt { "Scopes" } dd { (scope_tags(connection.scopes.split_whitespace())) } }
                    @if !missing.is_empty() { dt { "Also needs" } dd { (scope_tags(missing)) } }
                }
            }
        }
    }
}

pub(super) async fn disconnect(
    Path(namespace): Path<String>,
    RawQuery(query): RawQuery,
    Posted(user, NoFields {}): Posted<NoFields>,
) -> Result<Redirect, Problem> {
    let (party, connections) = (Party::chosen(&user, query).await?, user.gateway.connections());
    if let Some(id) = connections.disconnect(&party.holder, &namespace).await? {
        user.audit("console/disconnect").end(Outcome::Ok, Some(&party.describe(&namespace)));
        if let Some(upstream) = user.snapshot.upstream(&namespace) {
            Box::pin(upstream.note_connection_change(party.holder)).await;
        }
        // At some servers a late revocation would end their next connection too.
        connections.await_revocation(&id).await;
    }
    Ok(Redirect::to(CONNECTIONS_PATH))
}
