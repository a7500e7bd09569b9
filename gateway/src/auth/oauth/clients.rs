//! OAuth clients: preset by the operator, registered by themselves, or described by a document.

use std::time::Duration;

use store::{Database, FromRow, Rows, Sql, Timestamp};
use url::Url;

use super::client_document;
use crate::{
    config::{Config, RedirectUri},
    util::Secret,
};

/// How long a registered client is kept if nobody uses it.
const UNUSED_LIFETIME: Duration = Duration::from_hours(24);
/// How long a registered client is kept after its last token.
const IDLE_LIFETIME: Duration = Duration::from_hours(24 * 90);

pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) redirect_uris: Vec<RedirectUri>,
    pub(crate) secret_hash: Option<String>,
    pub(crate) kind: ClientKind,
}

/// Where a client's name and redirect URIs come from, and so how far they can be trusted.
pub(crate) enum ClientKind {
    /// The operator's configuration.
    Preset,
    /// The client's own registration, which nobody has verified.
    Registered,
    /// The document at this URL. Both are empty until [`Clients::load_document`] has fetched it.
    Document(Url),
}

impl Client {
    /// Trims and shortens a self-reported name so that a page can show it.
    pub(crate) fn clean_name(name: Option<&str>) -> String {
        let name = name.map(str::trim).filter(|name| !name.is_empty());
        format!("{:.80}", name.unwrap_or("Unnamed client"))
    }
}

/// The store of registered clients.
pub(crate) struct Clients(pub(in crate::auth) Database);

#[derive(FromRow)]
struct ClientRow {
    name: String,
    /// One on each line.
    redirect_uris: String,
    secret_hash: Option<String>,
}

impl Clients {
    /// Finds a client of any kind by its id. It does not fetch a document.
    pub(crate) async fn find(&self, config: &Config, id: &str) -> store::Result<Option<Client>> {
        let client = |name: &str, redirect_uris, secret_hash, kind| Client {
            id: id.to_owned(),
            name: name.to_owned(),
            redirect_uris,
            secret_hash,
            kind,
        };
        if let Some(preset) =
            config.oauth.clients.iter().find(|preset| preset.client_id.get_ref() == id)
        {
            let secret_hash =
                preset.client_secret.as_deref().map(|secret| Secret::from(secret).hash());
            let name = preset.name.as_deref().unwrap_or(id);
            return Ok(Some(client(
                name,
                preset.redirect_uris.to_vec(),
                secret_hash,
                ClientKind::Preset,
            )));
        }
        if let Some(url) = client_document::location(id).filter(|_| config.oauth.client_documents) {
            return Ok(Some(client("", Vec::new(), None, ClientKind::Document(url))));
        }
        let select = Sql::new("SELECT name, redirect_uris, secret_hash FROM clients")
            .push("WHERE id = ? AND expires_at > ?")
            .bind(id)
            .bind(Timestamp::now());
        let row: Option<ClientRow> = self.0.read(select).await?.optional()?;
        Ok(row.map(|row| {
            // A URI that was registered under looser checks is dropped, and the others still work.
            let uris = row.redirect_uris.lines().filter_map(|uri| uri.to_owned().try_into().ok());
            client(&row.name, uris.collect(), row.secret_hash, ClientKind::Registered)
        }))
    }

    /// Fills in a client's name and redirect URIs from its document, if it has one. The error is
    /// shown to the person who is connecting the client.
    pub(crate) async fn load_document(&self, client: &mut Client) -> Result<(), String> {
        if let ClientKind::Document(url) = &client.kind {
            let document = client_document::load(&self.0, url).await?;
            client.name = Client::clean_name(document.client_name.as_deref());
            client.redirect_uris = document.redirect_uris();
        }
        Ok(())
    }

    /// Stores a registered client. It deletes the oldest unused clients so that at most
    /// `max_unused` remain.
    pub(crate) async fn register(&self, client: &Client, max_unused: usize) -> store::Result<()> {
        let uris: Vec<_> = client.redirect_uris.iter().map(RedirectUri::as_str).collect();
        let row = [
            ("id", (&client.id).into()),
            ("name", (&client.name).into()),
            ("redirect_uris", (&uris.join("\n")).into()),
            ("secret_hash", client.secret_hash.as_deref().into()),
            ("expires_at", (Timestamp::now() + UNUSED_LIFETIME).into()),
        ];
        let make_room = Sql::new("DELETE FROM clients WHERE used_at IS NULL AND expires_at <= (")
            .push("SELECT expires_at FROM clients WHERE used_at IS NULL ORDER BY expires_at DESC LIMIT 1 OFFSET ?)")
            .bind(i64::try_from(max_unused).unwrap_or(i64::MAX) - 1);
        let mut transaction = self.0.begin().await?;
        transaction.run(make_room).await?;
        transaction.run(Sql::insert("clients", row)).await?;
        transaction.commit().await
    }
}

/// Returns the statement that marks a registered client as used, which extends its lifetime.
pub(super) fn mark_used(id: &str) -> Sql {
    let now = Timestamp::now();
    let times = [("used_at", now.into()), ("expires_at", (now + IDLE_LIFETIME).into())];
    Sql::update("clients", times).push("WHERE id = ?").bind(id)
}
