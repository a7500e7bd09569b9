//! Access tokens that a command prints, recorded so that each can be listed and revoked.

use std::time::Duration;

use identity::Profile;
use store::{AnyRow, Row, Sql, millis, now};

use super::{People, keys::Keys, revoke};
use crate::db::{org_of, visible_to};

const MOST_LISTED: i64 = 500;

pub(crate) struct PrintedToken {
    pub(crate) id: String,
    pub(crate) subject: String,
    pub(crate) person_name: String,
    /// The subcommand that printed it.
    pub(crate) command: String,
    pub(crate) scopes: String,
    pub(crate) created_at: i64,
    pub(crate) expires_at: i64,
}

impl People {
    /// Gives a token for the subcommand `command` to print. The token itself is not stored.
    pub async fn issue_token(
        &self,
        command: &str,
        person: &Profile,
        lifetime: Duration,
    ) -> anyhow::Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let profile = Profile { grant: Some(id.clone()), ..person.clone() };
        let (token, kid) = Keys(self.0.clone()).mint_with_kid(&profile, lifetime).await?;
        let row = [
            ("id", (&id).into()),
            ("kid", (&kid).into()),
            ("realm", (&person.realm).into()),
            ("subject", (&person.subject).into()),
            ("org", org_of(person).into()),
            ("person_name", person.display_name().into()),
            ("command", command.into()),
            ("scopes", (&identity::join_scopes(&person.scopes)).into()),
            ("created_at", now().into()),
            ("expires_at", now().saturating_add(millis(lifetime)).into()),
        ];
        self.0.write(Sql::insert("printed_tokens", row)).await?;
        Ok(token)
    }

    /// Those that act for `viewer` or for someone whom they administer, the longest lasting first.
    pub(crate) async fn printed_tokens(
        &self,
        viewer: &Profile,
    ) -> store::Result<Vec<PrintedToken>> {
        let select = Sql::new("SELECT * FROM printed_tokens WHERE expires_at > ? AND")
            .bind(now())
            .append(visible_to(viewer))
            .push("ORDER BY expires_at DESC LIMIT ?")
            .bind(MOST_LISTED);
        self.0.read(select).await?.iter().map(read).collect()
    }

    /// Gives the token's record, if `viewer` had such a token to revoke.
    pub(crate) async fn revoke_printed_token(
        &self,
        viewer: &Profile,
        id: &str,
    ) -> store::Result<Option<PrintedToken>> {
        let chosen = Sql::new("id = ? AND").bind(id).append(visible_to(viewer));
        let mut transaction = self.0.begin().await?;
        let select = Sql::new("SELECT * FROM printed_tokens WHERE").append(chosen.clone());
        let token = transaction.run(select).await?.first().map(read).transpose()?;
        revoke(&mut transaction, "printed_tokens", chosen).await?;
        transaction.commit().await?;
        Ok(token)
    }
}

fn read(row: &AnyRow) -> store::Result<PrintedToken> {
    Ok(PrintedToken {
        id: row.try_get("id")?,
        subject: row.try_get("subject")?,
        person_name: row.try_get("person_name")?,
        command: row.try_get("command")?,
        scopes: row.try_get("scopes")?,
        created_at: row.try_get("created_at")?,
        expires_at: row.try_get("expires_at")?,
    })
}
