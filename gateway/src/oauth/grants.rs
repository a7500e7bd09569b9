//! Stored consents, and the single-use tickets that turn them into tokens.

use std::{collections::BTreeSet, time::Duration};

use identity::Profile;
use store::{AnyRow, Database, Row, Sql, millis, now};

use super::{RedirectUri, clients::Client};
use crate::{
    people::{Login, org_of, revoke, visible_to},
    secret::Secret,
};

const CODE_LIFETIME: Duration = Duration::from_mins(2);
/// A refresh is answered this long after its token is spent. A host with parallel calls sends one
/// token several times, and a request that comes before any answer has gone out is no replay.
const OVERLAP: Duration = Duration::from_millis(750);
const MOST_LISTED: i64 = 500;

pub(crate) struct Grants<'a>(pub(crate) &'a Database);

pub(crate) struct Grant {
    pub(crate) id: String,
    /// Their realm, subject, organization and name, as they were at the consent.
    pub(crate) person: Profile,
    pub(crate) client_id: String,
    pub(crate) client_name: String,
    pub(crate) redirect_uri: RedirectUri,
    pub(crate) scopes: BTreeSet<String>,
    pub(crate) used_at: Option<i64>,
    pub(crate) expires_at: i64,
    pub(super) namespace: Option<String>,
    pub(super) code_challenge: String,
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum TicketKind {
    Code,
    Refresh,
}

pub(super) struct Consent<'a> {
    pub(super) person: &'a Profile,
    pub(super) login: &'a Login,
    pub(super) client: &'a Client,
    pub(super) redirect_uri: &'a RedirectUri,
    pub(super) namespace: Option<&'a str>,
    pub(super) scopes: &'a BTreeSet<String>,
    pub(super) code_challenge: &'a str,
}

impl Grants<'_> {
    /// Gives the authorization code. Until that is redeemed, the grant lasts only as long as it does.
    pub(super) async fn create(&self, consent: Consent<'_>) -> anyhow::Result<Secret> {
        let (id, code, person) =
            (uuid::Uuid::new_v4().to_string(), Secret::generate(), consent.person);
        let row = [
            ("id", (&id).into()),
            ("login", (&consent.login.id).into()),
            ("realm", (&person.realm).into()),
            ("subject", (&person.subject).into()),
            ("org", org_of(person).into()),
            ("person_name", person.display_name().into()),
            ("client_id", (&consent.client.id).into()),
            ("client_name", (&consent.client.name).into()),
            ("redirect_uri", consent.redirect_uri.as_str().into()),
            ("namespace", consent.namespace.into()),
            ("scopes", (&identity::join_scopes(consent.scopes)).into()),
            ("code_challenge", consent.code_challenge.into()),
            ("created_at", now().into()),
            ("expires_at", (now() + millis(CODE_LIFETIME)).into()),
        ];
        let mut transaction = self.0.begin().await?;
        transaction.run(Sql::insert("grants", row)).await?;
        transaction.run(new_ticket(&code, TicketKind::Code, &id, consent.login)?).await?;
        transaction.run(Client::mark_used(&consent.client.id)).await?;
        transaction.commit().await?;
        Ok(code)
    }

    /// The grant that `ticket` belongs to, with its login unless the ticket was spent before `arrived`.
    pub(super) async fn by_ticket(
        &self,
        ticket: &Secret,
        kind: TicketKind,
        arrived: i64,
    ) -> anyhow::Result<Option<(Grant, Option<Login>)>> {
        let Some(row) = self.ticket_row(ticket, kind).await? else { return Ok(None) };
        let holder = successor(&row, ticket, arrived)?;
        let key: Option<String> = match &holder {
            Some(next) => self
                .ticket_row(next, TicketKind::Refresh)
                .await?
                .map(|row| row.try_get("login_key"))
                .transpose()?
                .flatten(),
            None => row.try_get("login_key")?,
        };
        let login = key
            .map(|key| {
                Login::held_by(holder.as_ref().unwrap_or(ticket), row.try_get("login")?, &key)
            })
            .transpose()?;
        Ok(Some((read(&row)?, login)))
    }

    async fn ticket_row(&self, ticket: &Secret, kind: TicketKind) -> store::Result<Option<AnyRow>> {
        let select = Sql::new("SELECT grants.*, login_key, spent_at, successor FROM tickets JOIN grants ON id = grant_id")
            .push("WHERE hash = ? AND kind = ? AND expires_at > ?")
            .bind(&ticket.hash())
            .bind(<&str>::from(kind))
            .bind(now());
        Ok(self.0.read(select).await?.pop())
    }

    /// Spends `ticket` and gives the refresh token that follows it. `None` for a replay.
    pub(super) async fn exchange(
        &self,
        (ticket, kind): (&Secret, TicketKind),
        arrived: i64,
        grant: &Grant,
        login: &Login,
    ) -> anyhow::Result<Option<Secret>> {
        let next = Secret::generate();
        let sealed =
            (kind == TicketKind::Refresh).then(|| ticket.seal(next.expose())).transpose()?;
        let mut transaction = self.0.begin().await?;
        // The grant's row first, which is also the order in which a revocation takes its locks.
        let times = [("used_at", now().into()), ("expires_at", grant.expires_at.into())];
        transaction.run(Sql::update("grants", times).push("WHERE id = ?").bind(&grant.id)).await?;
        let spent_at = now();
        let spend = Sql::update(
            "tickets",
            [
                ("login_key", None::<&str>.into()),
                ("spent_at", spent_at.into()),
                ("successor", sealed.as_deref().into()),
            ],
        );
        let spend =
            spend.push("WHERE hash = ? AND spent_at IS NULL RETURNING 1").bind(&ticket.hash());
        if transaction.run(spend).await?.is_empty() {
            drop(transaction);
            return self
                .ticket_row(ticket, kind)
                .await?
                .map_or(Ok(None), |row| successor(&row, ticket, arrived));
        }
        transaction.run(new_ticket(&next, TicketKind::Refresh, &grant.id, login)?).await?;
        transaction.run(Client::mark_used(&grant.client_id)).await?;
        transaction.commit().await?;
        if kind == TicketKind::Refresh {
            tokio::time::sleep(OVERLAP).await;
        }
        Ok(Some(next))
    }

    pub(crate) async fn get(&self, id: &str) -> store::Result<Option<Grant>> {
        self.0
            .read(Sql::new("SELECT * FROM grants WHERE id = ?").bind(id))
            .await?
            .first()
            .map(read)
            .transpose()
    }

    /// Those in use that `viewer` gave or administers, the latest first.
    pub(crate) async fn list(&self, viewer: &Profile) -> store::Result<Vec<Grant>> {
        let select =
            Sql::new("SELECT * FROM grants WHERE used_at IS NOT NULL AND expires_at > ? AND")
                .bind(now())
                .append(visible_to(viewer))
                .push("ORDER BY used_at DESC LIMIT ?")
                .bind(MOST_LISTED);
        self.0.read(select).await?.iter().map(read).collect()
    }

    /// Whether `viewer` had such a grant to revoke.
    pub(crate) async fn revoke(&self, viewer: &Profile, id: &str) -> store::Result<bool> {
        let mut transaction = self.0.begin().await?;
        let count = revoke(
            &mut transaction,
            "grants",
            Sql::new("id = ? AND").bind(id).append(visible_to(viewer)),
        )
        .await?;
        transaction.commit().await?;
        Ok(count > 0)
    }
}

/// What a spent ticket was exchanged for, if that had not been handed out when a request `arrived`.
fn successor(row: &AnyRow, ticket: &Secret, arrived: i64) -> anyhow::Result<Option<Secret>> {
    let overlaps = row
        .try_get::<Option<i64>, _>("spent_at")?
        .is_some_and(|spent_at| arrived < spent_at + millis(OVERLAP));
    row.try_get::<Option<String>, _>("successor")?
        .filter(|_| overlaps)
        .map(|sealed| ticket.open(&sealed))
        .transpose()
}

fn new_ticket(
    ticket: &Secret,
    kind: TicketKind,
    grant_id: &str,
    login: &Login,
) -> anyhow::Result<Sql> {
    let row = [
        ("hash", (&ticket.hash()).into()),
        ("grant_id", grant_id.into()),
        ("kind", <&str>::from(kind).into()),
        ("login_key", (&login.key_for(ticket)?).into()),
    ];
    Ok(Sql::insert("tickets", row))
}

fn read(row: &AnyRow) -> store::Result<Grant> {
    let text = |column| row.try_get::<String, _>(column);
    let person = Profile {
        realm: text("realm")?,
        subject: text("subject")?,
        org: Some(text("org")?).filter(|org| !org.is_empty()),
        name: Some(text("person_name")?),
        ..Profile::default()
    };
    Ok(Grant {
        id: text("id")?,
        person,
        client_id: text("client_id")?,
        client_name: text("client_name")?,
        redirect_uri: RedirectUri::try_from(text("redirect_uri")?)
            .map_err(|why| store::Error::Decode(why.into()))?,
        scopes: identity::split_scopes(&text("scopes")?).collect(),
        used_at: row.try_get("used_at")?,
        expires_at: row.try_get("expires_at")?,
        namespace: row.try_get("namespace")?,
        code_challenge: text("code_challenge")?,
    })
}
