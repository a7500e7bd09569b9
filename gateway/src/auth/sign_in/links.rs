//! One-time login links, with which the operator lets someone in without a provider.

use std::time::Duration;

use identity::Profile;
use store::{Database, Json, Rows, Sql, Timestamp};

use crate::util::Secret;

/// The store of login links.
pub struct LoginLinks(pub(in crate::auth) Database);

impl LoginLinks {
    /// Creates a link that signs `person` in to the console at `public_url`, and returns its URL.
    pub async fn create(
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
            ("expires_at", (Timestamp::now() + lifetime).into()),
        ];
        self.0.write(Sql::insert("login_links", row)).await?;
        Ok(format!("{public_url}/console/sign-in/link?code={}", code.expose()))
    }

    /// Returns true if the link with this code can still be used.
    pub(crate) async fn is_valid(&self, code: &Secret) -> store::Result<bool> {
        let select = Sql::new("SELECT 1 FROM login_links WHERE").append(unexpired(code));
        Ok(!self.0.read(select).await?.is_empty())
    }

    /// Uses a link up, and returns its person. Returns `None` if it is unknown, used or expired.
    pub(crate) async fn redeem(&self, code: &Secret) -> store::Result<Option<Profile>> {
        let take = Sql::new("DELETE FROM login_links WHERE")
            .append(unexpired(code))
            .push("RETURNING profile");
        Ok(self.0.write(take).await?.optional_scalar()?.map(|Json(person)| person))
    }
}

fn unexpired(code: &Secret) -> Sql {
    Sql::new("hash = ? AND expires_at > ?").bind(&code.hash()).bind(Timestamp::now())
}
