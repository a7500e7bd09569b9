//! A trusted issuer, and the checks on its tokens' claims.

use std::sync::Arc;

use anyhow::{Context, ensure};
use jsonwebtoken::Header;
use serde_json::Value;

use crate::{
    ClaimRules, GATEWAY_ISSUER, KeySource, LOCAL_REALM, Profile, TokenError, TokenKind,
    claims::strings,
    discovery::Metadata,
    key_set::KeySet,
    keys::PublicKey,
    token::{Claims, now, read_unverified},
};

/// How far an issuer's clock may run ahead of ours. Expiry gets no such grace.
const CLOCK_SKEW_SECONDS: f64 = 5.0;

/// An issuer whose tokens are accepted: the gateway, or an outside identity provider.
pub struct Issuer {
    pub(crate) name: String,
    pub(crate) keys: KeySet,
    audiences: Vec<String>,
    kind: IssuerKind,
}

enum IssuerKind {
    Gateway { token_types: Vec<&'static str> },
    Outside { client_ids: Vec<String>, rules: Box<ClaimRules> },
}

impl Issuer {
    /// Trusts the gateway for one kind of its tokens. Accepting access tokens also accepts
    /// delegation tokens.
    pub fn gateway(kind: TokenKind, keys: KeySource) -> anyhow::Result<Self> {
        let also = matches!(kind, TokenKind::Access).then_some(TokenKind::Delegation);
        let token_types = [kind].into_iter().chain(also).map(TokenKind::token_type).collect();
        Ok(Self {
            name: GATEWAY_ISSUER.to_owned(),
            keys: KeySet::new(keys)?,
            audiences: vec![kind.audience().to_owned()],
            kind: IssuerKind::Gateway { token_types },
        })
    }

    /// Trusts an identity provider. `client_ids` stand in for the audience in tokens that have
    /// none, such as Cognito's. Without `keys`, they are found by discovery.
    pub fn outside(
        name: &str,
        audiences: Vec<String>,
        client_ids: Vec<String>,
        keys: Option<KeySource>,
        rules: ClaimRules,
    ) -> anyhow::Result<Self> {
        // The name becomes its people's realm, and these two realms carry our own authority.
        ensure!(
            ![GATEWAY_ISSUER, LOCAL_REALM, ""].contains(&name),
            "`{name}` cannot be an outside issuer; give the `iss` of your provider's tokens"
        );
        ensure!(
            !(audiences.is_empty() && client_ids.is_empty()),
            "no audience is set; give the `aud` that this issuer puts in tokens for Countersign"
        );
        if keys.is_none() {
            service::parse_http_url(name).context("keys cannot be discovered from this issuer")?;
        }
        Ok(Self {
            name: name.to_owned(),
            keys: KeySet::new(keys.unwrap_or_else(|| KeySource::Discovery(name.to_owned())))?,
            audiences,
            kind: IssuerKind::Outside { client_ids, rules: Box::new(rules) },
        })
    }

    /// Loads the issuer's keys as a test, and returns how many there are.
    pub async fn check(&self) -> anyhow::Result<usize> {
        let count = self.keys.probe().await?;
        ensure!(count > 0, "it has no RS256, ES256 or EdDSA signing key");
        Ok(count)
    }

    /// Lists the ways in which a host can register as this issuer's client. Returns `None` unless
    /// its keys are found by discovery.
    pub async fn registration(&self) -> Option<Vec<&'static str>> {
        self.keys.is_discovered().then_some(())?;
        Some(Metadata::discover(&self.name).await.ok()?.registration())
    }

    pub(crate) async fn signer_of(
        &self,
        token: &str,
        header: &Header,
    ) -> Result<Arc<PublicKey>, TokenError> {
        match self.keys.find(|key| key.signed(token, header)).await {
            Some(key) => Ok(key),
            None if self.keys.is_loaded() => Err(TokenError::BadSignature),
            None => Err(TokenError::KeysUnavailable),
        }
    }

    /// Verifies an ID token for one of our audiences, and returns its claims. The caller must check
    /// the nonce.
    pub async fn verify_id_token(&self, token: &str) -> Result<Claims, TokenError> {
        let jsonwebtoken::TokenData { header, claims } = read_unverified(token)?;
        if claims.get("iss").is_none_or(|iss| *iss != self.name) {
            return Err(TokenError::UnknownIssuer);
        }
        self.signer_of(token, &header).await?;
        self.check_validity(&claims)?;
        match claims.get("azp") {
            Some(party) if self.audiences.iter().all(|ours| party != ours) => {
                Err(TokenError::WrongAudience)
            }
            _ => Ok(claims),
        }
    }

    /// Checks the claims of a token that this issuer signed. Returns the profile and the `exp`
    /// claim.
    pub(crate) fn admit(
        &self,
        header: &Header,
        claims: Claims,
    ) -> Result<(Profile, f64), TokenError> {
        let expires = self.check_validity(&claims)?;
        let profile = match &self.kind {
            IssuerKind::Gateway { token_types }
                if token_types.contains(&header.typ.as_deref().unwrap_or_default()) =>
            {
                serde_json::from_value(claims.into()).map_err(|_| TokenError::Malformed)?
            }
            IssuerKind::Outside { rules, .. } if !is_id_token(&claims) => {
                rules.profile(&self.name, &claims)?
            }
            _ => return Err(TokenError::WrongKind),
        };
        Ok((profile, expires))
    }

    /// Checks `exp`, `nbf`, `sub` and the audience. Returns `exp`.
    fn check_validity(&self, claims: &Claims) -> Result<f64, TokenError> {
        let time = |name| match claims.get(name) {
            Some(value) => value.as_f64().map(Some).ok_or(TokenError::BadClaim(name)),
            None => Ok(None),
        };
        let expires = time("exp")?.ok_or(TokenError::BadClaim("exp"))?;
        let now = now().as_secs_f64();
        if expires <= now {
            return Err(TokenError::Expired);
        }
        if time("nbf")?.is_some_and(|start| start > now + CLOCK_SKEW_SECONDS) {
            return Err(TokenError::NotYetValid);
        }
        if claims.get("sub").and_then(Value::as_str).is_none_or(str::is_empty) {
            return Err(TokenError::BadClaim("sub"));
        }
        if !self.is_for_us(claims) {
            return Err(TokenError::WrongAudience);
        }
        Ok(expires)
    }

    fn is_for_us(&self, claims: &Claims) -> bool {
        // Clients add or drop the last slash of a URL.
        let same =
            |a: &str, b: &str| a.strip_suffix('/').unwrap_or(a) == b.strip_suffix('/').unwrap_or(b);
        match (claims.get("aud"), &self.kind) {
            (Some(named), _) => strings(named)
                .iter()
                .any(|named| self.audiences.iter().any(|ours| same(named, ours))),
            (None, IssuerKind::Outside { client_ids, .. }) => {
                client_ids.iter().any(|ours| claims.get("client_id").is_some_and(|id| id == ours))
            }
            (None, IssuerKind::Gateway { .. }) => false,
        }
    }
}

/// Checks for the marks that Cognito and Keycloak put on an ID token, which grants no access.
fn is_id_token(claims: &Claims) -> bool {
    claims.get("token_use").is_some_and(|purpose| purpose != "access")
        || claims.get("typ").is_some_and(|purpose| purpose == "ID")
}
