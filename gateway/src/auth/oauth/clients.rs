//! The three kinds of client: preset, registered, and described by a document.

use std::time::Duration;

use store::{Database, Row, Sql, millis, now};
use url::Url;

use super::client_document;
use crate::{
    config::{Config, RedirectUri},
    util::Secret,
};

const UNUSED_LIFETIME: Duration = Duration::from_hours(24);
/// From its last token.
const IDLE_LIFETIME: Duration = Duration::from_hours(24 * 90);

pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) redirect_uris: Vec<RedirectUri>,
    pub(crate) secret_hash: Option<String>,
    pub(crate) kind: Kind,
}

/// Who vouches for a client's name.
pub(crate) enum Kind {
    /// The operator.
    Preset,
    /// Nobody.
    Registered,
    /// Whoever controls this URL. Its name and redirect URIs are empty until it is fetched.
    Document(Url),
}

impl Client {
    /// Fetches nothing.
    pub(crate) async fn find(
        database: &Database,
        config: &Config,
        id: &str,
    ) -> store::Result<Option<Self>> {
        let client = |name: &str, redirect_uris, secret_hash, kind| {
            Some(Self {
                id: id.to_owned(),
                name: name.to_owned(),
                redirect_uris,
                secret_hash,
                kind,
            })
        };
        if let Some(preset) =
            config.oauth.clients.iter().find(|preset| preset.client_id.get_ref() == id)
        {
            let secret_hash =
                preset.client_secret.as_deref().map(|secret| Secret::from(secret).hash());
            let name = preset.name.as_deref().unwrap_or(id);
            return Ok(client(name, preset.redirect_uris.to_vec(), secret_hash, Kind::Preset));
        }
        if let Some(url) = client_document::location(id).filter(|_| config.oauth.client_documents) {
            return Ok(client("", Vec::new(), None, Kind::Document(url)));
        }
        let select = Sql::new(
            "SELECT name, redirect_uris, secret_hash FROM clients WHERE id = ? AND expires_at > ?",
        );
        let Some(row) = database.read(select.bind(id).bind(now())).await?.pop() else {
            return Ok(None);
        };
        let (name, uris): (String, String) = (row.try_get("name")?, row.try_get("redirect_uris")?);
        let uris = uris.lines().filter_map(|uri| uri.to_owned().try_into().ok()).collect();
        Ok(client(&name, uris, row.try_get("secret_hash")?, Kind::Registered))
    }

    /// Stores a registered client. Past `most_unused`, the oldest that nobody has used make room.
    pub(crate) async fn insert(
        &self,
        database: &Database,
        most_unused: usize,
    ) -> store::Result<()> {
        let uris: Vec<_> = self.redirect_uris.iter().map(RedirectUri::as_str).collect();
        let row = [
            ("id", (&self.id).into()),
            ("name", (&self.name).into()),
            ("redirect_uris", (&uris.join("\n")).into()),
            ("secret_hash", self.secret_hash.as_deref().into()),
            ("expires_at", (now() + millis(UNUSED_LIFETIME)).into()),
        ];
        let make_room = Sql::new("DELETE FROM clients WHERE used_at IS NULL AND expires_at <= (")
            .push("SELECT expires_at FROM clients WHERE used_at IS NULL ORDER BY expires_at DESC LIMIT 1 OFFSET ?)")
            .bind(i64::try_from(most_unused).unwrap_or(i64::MAX) - 1);
        let mut transaction = database.begin().await?;
        transaction.run(make_room).await?;
        transaction.run(Sql::insert("clients", row)).await?;
        transaction.commit().await
    }

    /// The statement that keeps a registered client for longer.
    pub(crate) fn mark_used(id: &str) -> Sql {
        let times =
            [("used_at", now().into()), ("expires_at", (now() + millis(IDLE_LIFETIME)).into())];
        Sql::update("clients", times).push("WHERE id = ?").bind(id)
    }
}

/// A name that a stranger chose, cut to what a page can show.
pub(crate) fn tidy_name(name: Option<&str>) -> String {
    let name = name.map(str::trim).filter(|name| !name.is_empty());
    format!("{:.80}", name.unwrap_or("Unnamed client"))
}
