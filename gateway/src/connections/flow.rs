//! Connecting an account, by the authorization code flow.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use store::{Owner, Rows, Sql, Timestamp};
use url::Url;

use super::{
    CALLBACK_PATH, Connections, Holder, OAuthServer,
    discovery::{Discovery, ServerMetadata},
    registration::ClientRequest,
    tokens::{TokenOrigin, Tokens},
};
use crate::{
    auth::oauth_client::{CodeFlow, TokenError},
    db::connections::end_connections,
    util::Secret,
};

const ATTEMPT_LIFETIME: Duration = Duration::from_mins(20);
const ATTEMPTS_FOR_EACH_PERSON: i64 = 20;
const OFFLINE_ACCESS: &str = "offline_access";

/// A signed-in person's wish to connect an account.
pub(crate) struct NewAttempt<'a> {
    pub(crate) person: &'a Owner,
    /// The person, or a service that they own.
    pub(crate) holder: Holder,
    pub(crate) public_url: &'a str,
    /// The console's page to go on to afterwards.
    pub(crate) return_to: String,
}

/// What is kept while a person is at the authorization server. This is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) namespace: String,
    pub(crate) holder: Holder,
    pub(crate) return_to: String,
    server: String,
    secret: String,
    redirect_uri: String,
    issuer: String,
    /// Whether the issuer has promised to name itself in its response (RFC 9207).
    needs_iss: bool,
    scopes: BTreeSet<String>,
    origin: TokenOrigin,
}

/// The query with which the browser comes back.
#[derive(Deserialize)]
pub(crate) struct AuthorizationResponse {
    state: Option<String>,
    iss: Option<String>,
    code: Option<String>,
    error: Option<String>,
}

/// Why an attempt made no connection.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FlowError {
    #[error("access was not given")]
    Declined,
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

impl OAuthServer {
    /// Stores an attempt, and returns the URL to send the browser to.
    pub(crate) async fn begin(&self, new: NewAttempt<'_>) -> anyhow::Result<Url> {
        let NewAttempt { person, holder, public_url, return_to } = new;
        let discovery = self.discover().await?;
        let scopes = self.scopes_to_request(&discovery, &holder).await?;
        let Discovery { metadata, resource, .. } = &discovery;
        let authorization_endpoint = self.authorization_endpoint(metadata)?;
        let (token_endpoint, revocation_endpoint) = self.token_endpoints(metadata).await?;

        let is_retry = self.store.has_attempt(person, &self.namespace).await?;
        let client =
            self.client(ClientRequest { metadata, public_url, scopes: &scopes, is_retry }).await?;
        let (secret, redirect_uri) = (Secret::generate(), format!("{public_url}{CALLBACK_PATH}"));
        let flow = CodeFlow { redirect_uri: &redirect_uri, attempt: &secret };
        // OpenID Connect gives a refresh token only after a consent page.
        let prompt = if scopes.contains(OFFLINE_ACCESS) { "consent" } else { "" };
        let scope = identity::join_scopes(&scopes);
        let parameters = [("scope", &*scope), ("resource", resource), ("prompt", prompt)];
        let url = client.authorization_url(&authorization_endpoint, flow, parameters)?;

        let attempt = Attempt {
            namespace: self.namespace.to_string(),
            holder,
            return_to,
            server: self.digest.clone(),
            secret: secret.expose().to_owned(),
            redirect_uri: redirect_uri.clone(),
            issuer: metadata.issuer.clone(),
            needs_iss: metadata.authorization_response_iss_parameter_supported == Some(true),
            scopes,
            origin: TokenOrigin {
                client,
                token_endpoint,
                revocation_endpoint,
                resource: resource.clone(),
                network: self.network.clone(),
            },
        };
        self.store.add_attempt(person, &flow.state(), &attempt).await?;
        Ok(url)
    }

    pub(super) fn authorization_endpoint(&self, metadata: &ServerMetadata) -> anyhow::Result<Url> {
        let methods = metadata.code_challenge_methods_supported.as_ref();
        ensure!(
            methods.is_none_or(|methods| methods.iter().any(|method| method == "S256")),
            "its authorization server does not offer PKCE with `S256`"
        );
        self.network.parse(metadata.authorization_endpoint.as_ref().context(
            "its authorization server signs no person in; set `oauth.grant = \"client_credentials\"`",
        )?)
    }

    /// Checks the token and revocation endpoints, before anyone consents to what could not be
    /// finished or undone.
    pub(super) async fn token_endpoints(
        &self,
        metadata: &ServerMetadata,
    ) -> anyhow::Result<(Url, Option<Url>)> {
        let token = self.network.parse(&metadata.token_endpoint)?;
        let revocation =
            metadata.revocation_endpoint.as_ref().map(|url| self.network.parse(url)).transpose()?;
        for url in [&token].into_iter().chain(&revocation) {
            self.network.endpoint(url).await?;
        }
        Ok((token, revocation))
    }

    /// The configured scopes or else the server's, and all that an earlier connection had or lacked.
    async fn scopes_to_request(
        &self,
        discovery: &Discovery,
        holder: &Holder,
    ) -> store::Result<BTreeSet<String>> {
        let mut scopes = self.config.scopes.as_ref().unwrap_or(&discovery.scopes).clone();
        let earlier = self.store.find(holder, &self.namespace).await?;
        if let Some(earlier) = earlier.filter(|earlier| self.has(earlier)) {
            scopes.extend(earlier.all_scopes());
        }
        let mut offered = discovery.metadata.scopes_supported.iter().flatten();
        // Alone, it would take the place of the server's default scopes.
        if !scopes.is_empty() && offered.any(|scope| scope == OFFLINE_ACCESS) {
            scopes.insert(OFFLINE_ACCESS.to_owned());
        }
        Ok(scopes)
    }

    /// Redeems the response to an attempt, and stores the connection in place of any earlier one.
    /// Returns its scopes.
    pub(crate) async fn finish(
        &self,
        attempt: Attempt,
        response: AuthorizationResponse,
    ) -> Result<String, FlowError> {
        if attempt.server != self.digest {
            return Err(anyhow!("the server's address has changed meanwhile").into());
        }
        let is_from_issuer = response.iss.map_or(!attempt.needs_iss, |iss| iss == attempt.issuer);
        if !is_from_issuer {
            return Err(anyhow!("the answer is not from its authorization server").into());
        }
        let code = match (response.error.as_deref(), response.code) {
            (None, Some(code)) => code,
            (Some("access_denied"), _) => return Err(FlowError::Declined),
            (error, _) => {
                let error = error.unwrap_or("no code");
                if error == "invalid_scope" {
                    // Otherwise every later attempt would ask for the same scope, and fail.
                    let forgetting = self.store.forget_wanted(&attempt.holder, &self.namespace);
                    forgetting.await.map_err(anyhow::Error::from)?;
                }
                return Err(anyhow!("its authorization server answered `{error:.60}`").into());
            }
        };

        let Attempt { holder, secret, redirect_uri, scopes, origin, .. } = attempt;
        let flow = CodeFlow { redirect_uri: &redirect_uri, attempt: &Secret::from(&*secret) };
        let endpoint = self.network.endpoint(&origin.token_endpoint).await?;
        let issued =
            match origin.client.redeem(&endpoint, flow, &code, Some(&origin.resource)).await {
                Ok(issued) => issued,
                Err(TokenError::Answered(reply)) if reply.blames_the_client() => {
                    self.forget_client(&origin.client).await?;
                    return Err(anyhow!(
                        "its authorization server refused the gateway's client: {reply}"
                    )
                    .into());
                }
                Err(error) => {
                    return Err(anyhow!("its authorization server gave no token: {error}").into());
                }
            };
        let scopes =
            identity::join_scopes(&issued.granted_scopes().map_or(scopes, BTreeSet::from_iter));
        let tokens = Tokens::new(&issued, origin);
        tokens.access.header()?;
        self.replace_connection(&holder, &scopes, &tokens).await?;
        Ok(scopes)
    }

    /// The earlier tokens are not revoked, because many servers would end the new ones with them.
    async fn replace_connection(
        &self,
        holder: &Holder,
        scopes: &str,
        tokens: &Tokens,
    ) -> anyhow::Result<()> {
        let id = uuid::Uuid::new_v4().to_string();
        let row = [
            ("id", (&id).into()),
            ("namespace", (&*self.namespace).into()),
            ("server", (&self.digest).into()),
            ("realm", (&holder.realm).into()),
            ("subject", (&holder.subject).into()),
            ("credential", (&holder.credential).into()),
            ("scopes", scopes.into()),
            ("sealed", (&self.store.keys.seal(&id, tokens)?).into()),
            ("created_at", Timestamp::now().into()),
        ];
        let earlier = || holder.filter().push("AND namespace = ?").bind(&*self.namespace);
        let mut transaction = self.store.database.begin().await?;
        transaction.lock(&format!("connections of {}", holder.subject)).await?;
        let at_another_server = earlier().push("AND server <> ?").bind(&self.digest);
        end_connections(&mut transaction, at_another_server).await?;
        transaction.run(Sql::new("DELETE FROM connections WHERE").append(earlier())).await?;
        transaction.run(Sql::insert("connections", row)).await?;
        Ok(transaction.commit().await?)
    }
}

impl Connections {
    /// Uses up the attempt that `response` answers, if `person` began it.
    pub(crate) async fn take_attempt(
        &self,
        person: &Owner,
        response: &AuthorizationResponse,
    ) -> anyhow::Result<Option<Attempt>> {
        let id = Secret::from(response.state.as_deref().unwrap_or_default()).hash();
        let delete =
            Sql::new("DELETE FROM connection_attempts WHERE id = ? AND expires_at > ? AND")
                .bind(&id)
                .bind(Timestamp::now())
                .append(person.filter())
                .push("RETURNING sealed");
        match self.database.write(delete).await?.optional_scalar::<String>()? {
            Some(sealed) => self.open(&id, &sealed),
            None => Ok(None),
        }
    }

    async fn has_attempt(&self, person: &Owner, namespace: &str) -> store::Result<bool> {
        let select = Sql::new("SELECT 1 FROM connection_attempts WHERE namespace = ? AND");
        Ok(!self.database.read(select.bind(namespace).append(person.filter())).await?.is_empty())
    }

    async fn add_attempt(
        &self,
        person: &Owner,
        state: &Secret,
        attempt: &Attempt,
    ) -> anyhow::Result<()> {
        let id = state.hash();
        let row = [
            ("id", (&id).into()),
            ("namespace", (&attempt.namespace).into()),
            ("realm", (&person.realm).into()),
            ("subject", (&person.subject).into()),
            ("sealed", (&self.keys.seal(&id, attempt)?).into()),
            ("expires_at", (Timestamp::now() + ATTEMPT_LIFETIME).into()),
        ];
        self.database.write(Sql::insert("connection_attempts", row)).await?;
        let drop_oldest = Sql::new("DELETE FROM connection_attempts WHERE")
            .append(person.filter())
            .push("AND id NOT IN (SELECT id FROM connection_attempts WHERE")
            .append(person.filter())
            .push("ORDER BY expires_at DESC LIMIT ?)")
            .bind(ATTEMPTS_FOR_EACH_PERSON);
        self.database.write(drop_oldest).await?;
        Ok(())
    }
}
