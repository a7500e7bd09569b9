//! The OpenID Connect provider at which people sign in.

use std::{collections::BTreeMap, fmt, time::Duration};

use anyhow::{Context, anyhow, ensure};
use identity::{Claims, Issuer, Metadata, Profile, RateLimited, TokenError};
use reqwest::{Method, RequestBuilder, StatusCode, header::HeaderMap};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded::byte_serialize};

use super::user_info::UserInfo;
use crate::{config::SignInConfig, util::Secret};

const TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// How providers describe a wrong client id or secret when they call it `invalid_grant`. The word
/// "client" alone will not do: the standard's own text for a bad grant has it.
const CLIENT_FAULTS: [&str; 10] = [
    "client authentication",
    "authenticate client",
    "authenticate the client",
    "client credential",
    "client secret",
    "client not found",
    "invalid client",
    "invalid secret",
    "unauthorized client",
    "unknown client",
];

pub(crate) struct Provider {
    pub(crate) config: SignInConfig,
    pub(super) configured_at: i64,
}

pub(crate) struct SignedIn {
    pub(crate) claims: Claims,
    pub(super) tokens: Tokens,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    /// The client that they were issued to. Earlier versions did not record it.
    client_id: Option<String>,
    /// Whether this sign-in's claims come from the user info endpoint too. Earlier versions did not
    /// record it.
    opens_user_info: Option<bool>,
}

/// Where a sign-in's claims have just come from.
pub(super) enum Reading {
    Complete,
    /// User info has failed for this cause, and a new ID token gives all that decides access.
    IdTokenOnly(anyhow::Error),
}

/// What renewing a sign-in's tokens leaves for reading its claims.
pub(super) struct Renewal {
    metadata: Metadata,
    id_token: Option<String>,
}

/// What the token endpoint said.
struct TokenReply {
    status: StatusCode,
    fields: Claims,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProviderError {
    /// It said no to this person.
    #[error("{0}")]
    Refused(String),
    /// It limits our requests, or has renewed the person's tokens and not given all their claims.
    #[error(transparent)]
    Busy(anyhow::Error),
    /// It is down, or we are set up wrongly. That is no reason to sign anyone out.
    #[error(transparent)]
    Unavailable(#[from] anyhow::Error),
}

impl Provider {
    pub(crate) fn new(config: SignInConfig) -> Self {
        Self { config, configured_at: store::now() }
    }

    /// Where to send the browser. The state, nonce and verifier all follow from `attempt`.
    pub(crate) async fn authorization_url(
        &self,
        redirect_uri: &str,
        attempt: &Secret,
    ) -> anyhow::Result<Url> {
        let metadata = self.metadata().await?;
        let offers = |scope: &str| metadata.scopes_supported.iter().any(|offered| offered == scope);
        let offline = offers("offline_access");
        let scopes = [
            ("openid", true),
            ("profile", offers("profile") || metadata.scopes_supported.is_empty()),
            ("email", offers("email") || metadata.scopes_supported.is_empty()),
            ("groups", offers("groups")),
            ("offline_access", offline),
        ];
        let scopes: Vec<_> =
            scopes.into_iter().filter_map(|(scope, wanted)| wanted.then_some(scope)).collect();
        let mut parameters = BTreeMap::from([
            ("response_type", "code".to_owned()),
            ("client_id", self.config.client_id.clone()),
            ("redirect_uri", redirect_uri.to_owned()),
            ("scope", scopes.join(" ")),
            ("state", attempt.derive("state").expose().to_owned()),
            ("nonce", attempt.derive("nonce").expose().to_owned()),
            ("code_challenge", attempt.derive("verifier").hash()),
            ("code_challenge_method", "S256".to_owned()),
        ]);
        // The standard ties a refresh token to this. The providers that we know by name do not.
        if offline && self.config.provider.is_none() {
            parameters.insert("prompt", "consent".to_owned());
        }
        parameters
            .extend(self.config.parameters.iter().map(|(name, value)| (&**name, value.clone())));
        let mut url = self
            .endpoint(metadata.authorization_endpoint.as_ref(), "authorization_endpoint")?
            .clone();
        url.query_pairs_mut()
            .extend_pairs(parameters.into_iter().filter(|(_, value)| !value.is_empty()));
        Ok(url)
    }

    pub(crate) async fn redeem(
        &self,
        code: &str,
        redirect_uri: &str,
        attempt: &Secret,
    ) -> Result<SignedIn, ProviderError> {
        let (metadata, verifier) = (self.metadata().await?, attempt.derive("verifier"));
        let grant = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier.expose()),
        ];
        let (mut tokens, id_token) = self.request_tokens(&metadata, grant).await?;
        let mut claims = self.verify(&id_token.context("it sent no ID token")?).await?;
        if !claims
            .get("nonce")
            .and_then(Value::as_str)
            .is_some_and(|nonce| attempt.derive("nonce").is(nonce))
        {
            return Err(ProviderError::Refused("its ID token is for another sign-in".into()));
        }
        tokens.client_id = Some(self.config.client_id.clone());
        tokens.opens_user_info = Some(false);
        if let UserInfo::Given(details) = self.user_info(&metadata, &tokens).await? {
            claims = merged(claims.get("sub"), details, claims.clone())?;
            tokens.opens_user_info = Some(true);
        }
        if tokens.refresh_token.is_none() {
            tracing::warn!(
                "the provider gave no refresh token, so this sign-in ends with its access token; \
                 allow the `refresh_token` grant and `offline_access` for the client"
            );
        }
        Ok(SignedIn { claims, tokens })
    }

    /// Replaces the tokens with new ones, if there is a refresh token among them.
    pub(super) async fn renew(
        &self,
        SignedIn { claims, tokens }: &mut SignedIn,
    ) -> Result<Renewal, ProviderError> {
        let metadata = self.metadata().await.map_err(|cause| {
            if cause.is::<RateLimited>() { ProviderError::Busy(cause) } else { cause.into() }
        })?;
        let Some(refresh_token) = tokens.refresh_token.clone() else {
            return Ok(Renewal { metadata, id_token: None });
        };
        // The provider would answer `invalid_grant`, as it does for a person who has left.
        if let Some(client_id) = self.other_client(claims, tokens) {
            let fault = anyhow!(
                "a sign-in was made with the `client_id` `{client_id}`; set that again, or revoke \
                 the person's clients in the console so that they sign in again"
            );
            return Err(fault.into());
        }
        let grant = vec![("grant_type", "refresh_token"), ("refresh_token", &*refresh_token)];
        let (new, id_token) = self.request_tokens(&metadata, grant).await?;
        tokens.access_token = new.access_token;
        tokens.refresh_token = new.refresh_token.or(Some(refresh_token));
        tokens.client_id = Some(self.config.client_id.clone());
        Ok(Renewal { metadata, id_token })
    }

    /// The client that a sign-in was made with, if that is known and is not the configured one.
    fn other_client<'a>(&self, claims: &'a Claims, tokens: &'a Tokens) -> Option<&'a str> {
        // Claims that expire are an ID token's, and its audience is the client.
        let audience = claims.get("aud").filter(|_| claims.contains_key("exp"));
        let clients = match (&tokens.client_id, audience) {
            (Some(client_id), _) => vec![client_id.as_str()],
            (None, Some(Value::Array(audiences))) => {
                audiences.iter().filter_map(Value::as_str).collect()
            }
            (None, audience) => audience.and_then(Value::as_str).into_iter().collect(),
        };
        clients.first().copied().filter(|_| !clients.contains(&self.config.client_id.as_str()))
    }

    /// Replaces the claims with what the provider says now, so a lost role is lost. If it gives
    /// only an ID token where it used to give more, that is laid over the old claims.
    pub(super) async fn read_claims(
        &self,
        Renewal { metadata, id_token }: Renewal,
        SignedIn { claims, tokens }: &mut SignedIn,
    ) -> Result<Reading, ProviderError> {
        // It has just renewed the person's tokens, so an answer that does not fit is no refusal.
        let as_fault = |error: ProviderError| match error {
            ProviderError::Refused(why) => ProviderError::Unavailable(anyhow!(why)),
            other => other,
        };
        let signed = match id_token {
            Some(id_token) => self.verify(&id_token).await.map_err(as_fault)?,
            None => Claims::new(),
        };
        let answer = match self.user_info(&metadata, tokens).await {
            Ok(UserInfo::Given(details)) => {
                tokens.opens_user_info = Some(true);
                *claims = merged(claims.get("sub"), details, signed).map_err(as_fault)?;
                return Ok(Reading::Complete);
            }
            other => other,
        };
        *claims = merged(claims.get("sub"), claims.clone(), signed.clone()).map_err(as_fault)?;
        let is_enough = self.gives_same_access(&signed, claims);
        let answer = match answer {
            Ok(answer) => answer,
            Err(cause) => return without_user_info(cause, is_enough),
        };

        // Until this is known, missing claims are a fault and never a refusal.
        if tokens.opens_user_info.is_none() && (is_enough || answer == UserInfo::NotOffered) {
            tokens.opens_user_info = Some(false);
        }
        let never_needs_it = tokens.opens_user_info == Some(false);
        if never_needs_it && !signed.is_empty() {
            *claims = signed;
            return Ok(Reading::Complete);
        }
        if answer != UserInfo::Unreadable && (never_needs_it || tokens.refresh_token.is_none()) {
            return Err(ProviderError::Refused("it has no way to ask about a person again".into()));
        }
        without_user_info(anyhow!("its `userinfo_endpoint` gave no claims"), is_enough)
    }

    /// Whether `part` of a person's claims admits them just as `all` do. To admit them is not
    /// enough, since a rule may deny by a role that `part` leaves out.
    fn gives_same_access(&self, part: &Claims, all: &Claims) -> bool {
        let access = |claims| Some(Profile { name: None, ..self.config.admit(claims).ok()? });
        access(part).is_some_and(|given| Some(given) == access(all))
    }

    /// For `doctor`.
    pub(crate) async fn check(&self) -> anyhow::Result<()> {
        let metadata = self.metadata().await?;
        self.endpoint(metadata.authorization_endpoint.as_ref(), "authorization_endpoint")?;
        self.issuer()?.check().await?;
        self.check_client(&metadata).await
    }

    /// Sends a token that cannot exist. Only a client whose secret is right is told of the token.
    async fn check_client(&self, metadata: &Metadata) -> anyhow::Result<()> {
        let grant = vec![("grant_type", "refresh_token"), ("refresh_token", "countersign-doctor")];
        let reply = self.post_grant(metadata, grant).await?;
        ensure!(reply.blames_the_grant(), "{reply}; check `client_id` and `client_secret`");
        Ok(())
    }

    /// Read for each sign-in and refresh. They are rare, and a cache would only go stale.
    pub(super) async fn metadata(&self) -> anyhow::Result<Metadata> {
        Metadata::discover(&self.config.issuer).await
    }

    fn issuer(&self) -> anyhow::Result<Issuer> {
        let SignInConfig { issuer, client_id, rules, .. } = &self.config;
        Issuer::outside(issuer, vec![client_id.clone()], Vec::new(), None, rules.clone())
    }

    async fn verify(&self, id_token: &str) -> Result<Claims, ProviderError> {
        self.issuer()?.verify_id_token(id_token).await.map_err(|error| match error {
            TokenError::KeysUnavailable => {
                ProviderError::Busy(anyhow!("its signing keys cannot be read"))
            }
            other => ProviderError::Refused(format!("its ID token is not valid: {other}")),
        })
    }

    fn endpoint<'a>(&self, url: Option<&'a Url>, name: &str) -> anyhow::Result<&'a Url> {
        let secure = |url: &&Url| {
            url.scheme() == "https"
                || (url.scheme() == "http" && self.config.issuer.starts_with("http:"))
        };
        url.filter(secure).with_context(|| format!("its metadata has no HTTPS `{name}`"))
    }

    /// Also gives the ID token, if there is one.
    async fn request_tokens<'a>(
        &'a self,
        metadata: &Metadata,
        grant: Vec<(&'a str, &'a str)>,
    ) -> Result<(Tokens, Option<String>), ProviderError> {
        let reply = self.post_grant(metadata, grant).await?;
        if reply.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(ProviderError::Busy(anyhow!("{reply}")));
        }
        match reply.text("error") {
            _ if reply.status.is_server_error() => Err(anyhow!("{reply}").into()),
            "" if reply.status.is_success() => {
                let id_token =
                    reply.fields.get("id_token").and_then(Value::as_str).map(str::to_owned);
                let tokens = serde_json::from_value(reply.fields.into()).ok();
                Ok((tokens.context("it sent no access token")?, id_token))
            }
            "invalid_grant" if reply.blames_the_grant() => {
                Err(ProviderError::Refused(reply.to_string()))
            }
            // These may be about the person or about us: Auth0 answers a wrong secret so.
            "access_denied" | "interaction_required" => {
                self.check_client(metadata).await?;
                Err(ProviderError::Refused(reply.to_string()))
            }
            _ => Err(anyhow!("{reply}; check `client_id` and `client_secret`").into()),
        }
    }

    async fn post_grant<'a>(
        &'a self,
        metadata: &Metadata,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> anyhow::Result<TokenReply> {
        let mut request = request(
            Method::POST,
            self.endpoint(metadata.token_endpoint.as_ref(), "token_endpoint")?,
        )?;
        let (id, methods) =
            (&*self.config.client_id, &metadata.token_endpoint_auth_methods_supported);
        match self.config.client_secret.as_ref().map(Secret::expose) {
            None => form.push(("client_id", id)),
            Some(secret)
                if methods.is_empty()
                    || methods.iter().any(|method| method == "client_secret_basic") =>
            {
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(id), Some(encode(secret)));
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret)]),
        }
        let (status, _, fields) = send(request.form(&form)).await?;
        Ok(TokenReply { status, fields })
    }

    async fn user_info(&self, metadata: &Metadata, tokens: &Tokens) -> anyhow::Result<UserInfo> {
        let Some(url) = &metadata.userinfo_endpoint else { return Ok(UserInfo::NotOffered) };
        let request = request(Method::GET, self.endpoint(Some(url), "userinfo_endpoint")?)?;
        let (status, headers, body) = send(request.bearer_auth(&tokens.access_token)).await?;
        UserInfo::read(status, &headers, body)
    }
}

impl TokenReply {
    fn text(&self, name: &str) -> &str {
        self.fields.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether it finds fault with the refresh token, and so none with the client.
    fn blames_the_grant(&self) -> bool {
        let description = self.text("error_description").to_lowercase().replace('_', " ");
        let names_token = description.contains("refresh token");
        match self.text("error") {
            "invalid_grant" => {
                names_token || !CLIENT_FAULTS.iter().any(|fault| description.contains(fault))
            }
            "invalid_request" | "invalid_token" => names_token,
            _ => false,
        }
    }
}

impl fmt::Display for TokenReply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (error, description) = (self.text("error"), self.text("error_description"));
        write!(formatter, "it answered {}: {error:.60} {description:.200}", self.status)
    }
}

fn without_user_info(
    cause: anyhow::Error,
    id_token_is_enough: bool,
) -> Result<Reading, ProviderError> {
    if id_token_is_enough {
        Ok(Reading::IdTokenOnly(cause))
    } else {
        Err(ProviderError::Busy(cause))
    }
}

/// Both sets of claims, which must be about `subject`. The signed ones win.
fn merged(
    subject: Option<&Value>,
    mut details: Claims,
    signed: Claims,
) -> Result<Claims, ProviderError> {
    if [&details, &signed].iter().any(|claims| !claims.is_empty() && claims.get("sub") != subject) {
        return Err(ProviderError::Refused("it answered about another person".into()));
    }
    // An address and the word that it is verified must come from the same place.
    if signed.get("email").is_some_and(|email| details.get("email") != Some(email)) {
        details.remove("email_verified");
    }
    details.extend(signed);
    Ok(details)
}

fn request(method: Method, url: &Url) -> anyhow::Result<RequestBuilder> {
    let client = service::http_client(url).timeout(TIMEOUT).build()?;
    Ok(client.request(method, url.clone()).header("accept", "application/json"))
}

/// A body that is no JSON object reads as an empty one.
async fn send(request: RequestBuilder) -> anyhow::Result<(StatusCode, HeaderMap, Claims)> {
    let response = request.send().await.map_err(|error| anyhow!(service::root_cause(&error)))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = service::read_json(response, MAX_REPLY_BYTES).await?;
    Ok((status, headers, serde_json::from_slice(&body).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use testkit::FakeProvider;

    use super::*;
    use crate::config::Config;

    fn provider_of(table: &str) -> Provider {
        Provider::new(Config::from_text(table).unwrap().sign_in.unwrap())
    }

    /// A sign-in as earlier versions stored it, with nothing but its two tokens.
    async fn earlier_sign_in() -> (FakeProvider, Provider, SignedIn) {
        let fake = FakeProvider::start(json!({ "sub": "ann", "groups": ["staff"] })).await;
        let provider = provider_of(&fake.table("allow.groups = 'staff'"));
        let (back, attempt) = ("http://localhost/back", Secret::generate());
        let url = provider.authorization_url(back, &attempt).await.unwrap();
        let browser = service::http_client(&url).redirect(reqwest::redirect::Policy::none());
        let reply = browser.build().unwrap().get(url).send().await.unwrap();
        let location = Url::parse(reply.headers()["location"].to_str().unwrap()).unwrap();
        let (_, code) = location.query_pairs().find(|(name, _)| name == "code").unwrap();

        let SignedIn { claims, tokens } = provider.redeem(&code, back, &attempt).await.unwrap();
        let stored =
            json!({ "access_token": tokens.access_token, "refresh_token": tokens.refresh_token });
        (fake, provider, SignedIn { claims, tokens: serde_json::from_value(stored).unwrap() })
    }

    #[tokio::test]
    async fn an_earlier_sign_in_keeps_its_claims_while_user_info_gives_none() {
        for (status, has_id_token) in
            [(403, true), (403, false), (401, true), (401, false), (200, true)]
        {
            let (fake, provider, mut signed_in) = earlier_sign_in().await;
            fake.directory().faults = [("/me", status)].into();
            for _ in 0..2 {
                let mut renewal = provider.renew(&mut signed_in).await.unwrap();
                renewal.id_token = renewal.id_token.filter(|_| has_id_token);
                let outcome = provider.read_claims(renewal, &mut signed_in).await;
                assert!(matches!(outcome, Err(ProviderError::Busy(_))), "{status} {has_id_token}");
                provider.config.admit(&signed_in.claims).unwrap();
            }
        }
    }

    #[tokio::test]
    async fn an_earlier_sign_in_that_needs_no_user_info_follows_its_id_token() {
        let (fake, provider, mut signed_in) = earlier_sign_in().await;
        fake.directory().faults = [("/me", 401)].into();
        for (id_token, is_admitted) in [(json!({ "groups": ["staff"] }), true), (json!({}), false)]
        {
            fake.directory().forgery = id_token;
            let renewal = provider.renew(&mut signed_in).await.unwrap();
            provider.read_claims(renewal, &mut signed_in).await.unwrap();
            assert_eq!(provider.config.admit(&signed_in.claims).is_ok(), is_admitted);
        }
    }

    #[tokio::test]
    async fn an_earlier_sign_in_outlasts_another_client_id() {
        let (fake, provider, mut signed_in) = earlier_sign_in().await;
        let other =
            provider_of(&fake.table("allow.groups = 'staff'").replace("'gateway'", "'another'"));
        assert!(matches!(other.renew(&mut signed_in).await, Err(ProviderError::Unavailable(_))));
        provider.renew(&mut signed_in).await.unwrap();
    }

    #[test]
    fn invalid_grant_blames_the_grant_unless_it_describes_the_client() {
        for (description, is_the_grant) in [
            ("", true),
            ("The resource owner credentials are invalid, or were issued to another client", true),
            ("Session doesn't have required client", true),
            ("Invalid refresh_token or client credentials", true),
            ("Client authentication failed", false),
            ("invalid client_secret", false),
        ] {
            let body = json!({ "error": "invalid_grant", "error_description": description });
            let fields = serde_json::from_value(body).unwrap();
            let reply = TokenReply { status: StatusCode::BAD_REQUEST, fields };
            assert_eq!(reply.blames_the_grant(), is_the_grant, "{description}");
        }
    }
}
