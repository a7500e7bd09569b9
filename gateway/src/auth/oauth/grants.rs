//! Stored consents.

use std::{collections::BTreeSet, time::Duration};

use identity::Profile;
use store::{AnyRow, Database, Row, Sql, millis, now};

use super::{
    Login,
    clients::Client,
    grant_tokens::{TicketKind, new_ticket},
    revoke,
};
use crate::{
    config::RedirectUri,
    db::{org_of, visible_to},
    util::Secret,
};

const CODE_LIFETIME: Duration = Duration::from_mins(2);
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
    pub(crate) namespace: Option<String>,
    pub(crate) code_challenge: String,
}

pub(crate) struct Consent<'a> {
    pub(crate) person: &'a Profile,
    pub(crate) login: &'a Login,
    pub(crate) client: &'a Client,
    pub(crate) redirect_uri: &'a RedirectUri,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) scopes: &'a BTreeSet<String>,
    pub(crate) code_challenge: &'a str,
}

impl Grants<'_> {
    /// Gives the authorization code. Until that is redeemed, the grant lasts only as long as it does.
    pub(crate) async fn create(&self, consent: Consent<'_>) -> anyhow::Result<Secret> {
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

pub(crate) fn read(row: &AnyRow) -> store::Result<Grant> {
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
