//! One-time links, by which the operator lets someone in without a provider.

use std::time::Duration;

use identity::Profile;
use store::{Row, Sql, millis, now};

use super::People;
use crate::util::Secret;

impl People {
    /// A link to the console at `public_url`.
    pub async fn login_link(
        &self,
        public_url: &str,
        person: &Profile,
        lifetime: Duration,
    ) -> anyhow::Result<String> {
        let code = Secret::generate();
        let row = [
            ("hash", (&code.hash()).into()),
            ("subject", (&person.subject).into()),
            ("profile", (&serde_json::to_string(person)?).into()),
            ("expires_at", now().saturating_add(millis(lifetime)).into()),
        ];
        self.0.write(Sql::insert("login_links", row)).await?;
        Ok(format!("{public_url}/console/sign-in/link?code={}", code.expose()))
    }

    /// Whether a link with this code can still be used.
    pub(crate) async fn has_link(&self, code: &Secret) -> store::Result<bool> {
        let select = Sql::new("SELECT 1 FROM login_links WHERE hash = ? AND expires_at > ?");
        Ok(!self.0.read(select.bind(&code.hash()).bind(now())).await?.is_empty())
    }

    pub(crate) async fn redeem_link(&self, code: &Secret) -> anyhow::Result<Option<Profile>> {
        let take =
            Sql::new("DELETE FROM login_links WHERE hash = ? AND expires_at > ? RETURNING profile");
        let Some(row) = self.0.write(take.bind(&code.hash()).bind(now())).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(serde_json::from_str(&row.try_get::<String, _>("profile")?)?))
    }

    /// Tells commands where the gateway is, since the configuration need not say.
    pub(crate) async fn record_address(&self, url: &str) -> store::Result<()> {
        let insert = Sql::insert("secrets", [("name", "address".into()), ("value", url.into())]);
        self.0
            .write(insert.push("ON CONFLICT (name) DO UPDATE SET value = excluded.value"))
            .await
            .map(drop)
    }

    /// Where a gateway last started to listen.
    pub(crate) async fn last_address(&self) -> store::Result<Option<String>> {
        let rows =
            self.0.read(Sql::new("SELECT value FROM secrets WHERE name = 'address'")).await?;
        rows.first().map(|row| row.try_get("value")).transpose()
    }
}
