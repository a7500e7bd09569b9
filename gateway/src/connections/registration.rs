//! How the gateway is known to an upstream's authorization server: as a preset client, by dynamic
//! registration (RFC 7591), or by its metadata document.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Rows, Sql, Timestamp};

use super::{
    OAuthServer,
    discovery::ServerMetadata,
    network::{MAX_DOCUMENT_BYTES, unreachable},
};
use crate::{
    auth::oauth_client::{ErrorReply, OAuthClient, TokenError},
    db::secrets,
    util::Secret,
};

pub(crate) const CALLBACK_PATH: &str = "/console/connections/callback";
pub(crate) const CLIENT_DOCUMENT_PATH: &str = "/oauth/client.json";

/// The ways of authenticating to ask for, best first. Servers on the Python SDK revoke only for a
/// client that posts its secret.
const AUTH_METHODS: [&str; 3] = ["client_secret_post", "client_secret_basic", "none"];

/// The way in which the gateway gets its client id.
pub(super) enum ClientKind<'a> {
    Preset(&'a str),
    /// By registering at this endpoint.
    Dynamic(&'a str),
    Document,
}

/// A dynamic registration. This is a stored format.
#[derive(Serialize, Deserialize)]
struct Registration {
    client: OAuthClient,
    /// Servers refuse a client any scope that it did not register.
    scopes: BTreeSet<String>,
    expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct RegistrationReply {
    client_id: String,
    client_secret: Option<String>,
    client_secret_expires_at: Option<i64>,
    token_endpoint_auth_method: Option<String>,
}

/// What a client is needed for.
pub(super) struct ClientRequest<'a> {
    pub(super) metadata: &'a ServerMetadata,
    pub(super) public_url: &'a str,
    pub(super) scopes: &'a BTreeSet<String>,
    /// Whether the person never came back from their last try. A server that has forgotten a
    /// registration tells only the browser.
    pub(super) is_retry: bool,
}

impl ClientKind<'_> {
    pub(super) fn describe(&self, public_url: &str) -> String {
        match self {
            Self::Preset(_) => {
                format!("where the client's redirect URI must be {public_url}{CALLBACK_PATH}")
            }
            Self::Dynamic(_) => "where the gateway registers itself".to_owned(),
            Self::Document => {
                format!("which must be able to fetch {public_url}{CLIENT_DOCUMENT_PATH}")
            }
        }
    }
}

impl OAuthServer {
    /// Prefers registering to the document, which a server cannot fetch from a private gateway.
    pub(super) fn client_kind<'a>(
        &'a self,
        metadata: &'a ServerMetadata,
        public_url: &str,
    ) -> anyhow::Result<ClientKind<'a>> {
        let takes_document = metadata.client_id_metadata_document_supported == Some(true);
        Ok(match (&self.config.client_id, &metadata.registration_endpoint) {
            (Some(id), _) => ClientKind::Preset(id),
            (None, Some(endpoint)) => ClientKind::Dynamic(endpoint),
            (None, None) if takes_document && public_url.starts_with("https:") => {
                ClientKind::Document
            }
            (None, None) => bail!(
                "its authorization server lets no client register; {}",
                preset_advice(public_url)
            ),
        })
    }

    pub(super) async fn client(&self, request: ClientRequest<'_>) -> anyhow::Result<OAuthClient> {
        match self.client_kind(request.metadata, request.public_url)? {
            ClientKind::Preset(id) => self.preset_client(id, request.metadata).await,
            ClientKind::Dynamic(endpoint) => self.registered_client(endpoint, &request).await,
            ClientKind::Document => Ok(OAuthClient::new(
                &format!("{}{CLIENT_DOCUMENT_PATH}", request.public_url),
                None,
                &[],
            )),
        }
    }

    /// The configured client. Its secret goes only to the issuer that it was first used at.
    pub(super) async fn preset_client(
        &self,
        id: &str,
        metadata: &ServerMetadata,
    ) -> anyhow::Result<OAuthClient> {
        let secret = self.config.client_secret.as_ref();
        if secret.is_some() {
            let name = format!("issuer of the client {id} at {}", self.digest);
            let known = secrets::get(&self.store.database, &name).await?;
            if let Some(known) = known.filter(|_| self.config.issuer.is_none()) {
                ensure!(
                    known == metadata.issuer,
                    "its authorization server was `{known}`, and is now `{:.200}`; if `client_id` is registered there, set `oauth.issuer` to it",
                    metadata.issuer
                );
            }
            secrets::set(&self.store.database, &name, &metadata.issuer).await?;
        }
        Ok(OAuthClient::new(id, secret, metadata.auth_methods()))
    }

    async fn registered_client(
        &self,
        endpoint: &str,
        request: &ClientRequest<'_>,
    ) -> anyhow::Result<OAuthClient> {
        let key = (&*self.namespace, &self.digest, &request.metadata.issuer, request.public_url);
        let (id, store) = (wire::digest(Some(&wire::raw(&key))), &self.store);
        let select = Sql::new("SELECT sealed FROM upstream_clients WHERE id = ?").bind(&id);
        let sealed: Option<String> = store.database.read(select).await?.optional_scalar()?;
        let mut scopes = request.scopes.clone();
        if let Some(known) = sealed.map(|sealed| store.open(&id, &sealed)).transpose()?.flatten() {
            if self.is_usable(&known, request).await? {
                return Ok(known.client);
            }
            scopes.extend(known.scopes);
        }

        // Two replicas may both register. Each connection keeps its own client, so neither is lost.
        let registration = self.register(endpoint, request, scopes).await?;
        let row =
            [("id", (&id).into()), ("sealed", (&store.keys.seal(&id, &registration)?).into())];
        let upsert = Sql::insert("upstream_clients", row)
            .push("ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed");
        store.database.write(upsert).await?;
        Ok(registration.client)
    }

    async fn is_usable(
        &self,
        known: &Registration,
        request: &ClientRequest<'_>,
    ) -> anyhow::Result<bool> {
        // A connection lasts only as long as its client's secret, so one that ends soon is replaced.
        let soon = Timestamp::now() + std::time::Duration::from_hours(24);
        if !known.scopes.is_superset(request.scopes)
            || known.expires_at.is_some_and(|end| end < soon)
        {
            return Ok(false);
        }
        if !request.is_retry {
            return Ok(true);
        }
        let endpoint = self.network.parse(&request.metadata.token_endpoint)?;
        let answer = known.client.check(&self.network.endpoint(&endpoint).await?).await;
        Ok(!matches!(answer, Err(TokenError::Answered(reply)) if reply.blames_the_client()))
    }

    async fn register(
        &self,
        endpoint: &str,
        &ClientRequest { metadata, public_url, .. }: &ClientRequest<'_>,
        scopes: BTreeSet<String>,
    ) -> anyhow::Result<Registration> {
        let offers =
            |method: &&str| metadata.auth_methods().iter().any(|offered| offered == method);
        let method = AUTH_METHODS.into_iter().find(offers).unwrap_or("client_secret_basic");
        let mut fields = client_metadata(public_url, method);
        if !scopes.is_empty() {
            fields.insert("scope".into(), identity::join_scopes(&scopes).into());
        }

        let url = self.network.parse(endpoint)?;
        let request = self.network.client(&url).await?.build()?.post(url.clone()).json(&fields);
        let response = request.send().await.map_err(|error| unreachable(&url, &error))?;
        let status = response.status();
        let body = service::read_json(response, MAX_DOCUMENT_BYTES).await?;
        match ErrorReply::find(status, &body) {
            Some(reply) if reply.is_temporary() => bail!("the gateway could not register: {reply}"),
            Some(reply) => {
                bail!("the gateway could not register: {reply}; {}", preset_advice(public_url))
            }
            None => {}
        }
        let reply: RegistrationReply =
            serde_json::from_slice(&body).ok().context("its registration gave no client id")?;

        let method = reply.token_endpoint_auth_method.unwrap_or_else(|| method.to_owned());
        let secret = reply.client_secret.as_deref().filter(|_| method != "none").map(Secret::from);
        let expires_at = reply.client_secret_expires_at.filter(|&seconds| seconds > 0);
        Ok(Registration {
            client: OAuthClient::new(&reply.client_id, secret.as_ref(), &[method]),
            scopes,
            expires_at: expires_at
                .map(|seconds| Timestamp::from_millis(seconds.saturating_mul(1000))),
        })
    }

    /// Deletes the stored registration of a client that its server no longer knows.
    pub(super) async fn forget_client(&self, client: &OAuthClient) -> anyhow::Result<()> {
        let store = &self.store;
        let select = Sql::new("SELECT id, sealed FROM upstream_clients");
        for (id, sealed) in store.database.read(select).await?.all::<(String, String)>()? {
            let known: Option<Registration> = store.open(&id, &sealed)?;
            if known.is_some_and(|known| known.client.id == client.id) {
                let delete = Sql::new("DELETE FROM upstream_clients WHERE id = ?").bind(&id);
                store.database.write(delete).await?;
            }
        }
        Ok(())
    }
}

/// The gateway's client metadata document, whose URL is its client id.
pub(crate) fn client_document(public_url: &str) -> Value {
    let mut fields = client_metadata(public_url, "none");
    fields.insert("client_id".into(), format!("{public_url}{CLIENT_DOCUMENT_PATH}").into());
    fields.into()
}

fn client_metadata(public_url: &str, auth_method: &str) -> serde_json::Map<String, Value> {
    // OpenID Connect providers allow a loopback redirect URI only to a native client.
    let is_local = public_url.parse().is_ok_and(|url| service::is_loopback(&url));
    let fields = [
        ("client_name", json!("Countersign")),
        ("application_type", json!(if is_local { "native" } else { "web" })),
        ("redirect_uris", json!([format!("{public_url}{CALLBACK_PATH}")])),
        ("grant_types", json!(["authorization_code", "refresh_token"])),
        ("response_types", json!(["code"])),
        ("token_endpoint_auth_method", json!(auth_method)),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn preset_advice(public_url: &str) -> String {
    format!(
        "register one there with the redirect URI {public_url}{CALLBACK_PATH}, and set `oauth.client_id` and `oauth.client_secret`"
    )
}
