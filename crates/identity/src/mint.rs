//! The gateway's own tokens.

use std::time::Duration;

use anyhow::Context;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::{Engine, prelude::BASE64_STANDARD};
use jsonwebtoken::{
    Algorithm, EncodingKey, Header,
    jwk::{Jwk, PublicKeyUse, ThumbprintHash},
};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use crate::{Profile, token::now};

/// The `iss` of the gateway's tokens. It is not a URL, so that a token stays valid when the
/// gateway's address changes.
pub const GATEWAY_ISSUER: &str = "countersign";

/// The purpose of a token that the gateway issues. Both its `typ` and its `aud` state it.
#[derive(Clone, Copy, Debug)]
pub enum TokenKind<'a> {
    /// For the gateway's `/mcp`.
    Access,
    /// For the gateway's `/mcp` too, from a server that acts for a person.
    Delegation,
    /// For the `/mcp` of the one server with this namespace.
    Server(&'a str),
    /// For the pages of that server. Only a console cookie leads to one.
    Person(&'a str),
    /// For exporting or erasing its subject's data in that server. Only the command line mints one.
    PersonalData(&'a str),
}

impl<'a> TokenKind<'a> {
    pub(crate) fn token_type(self) -> &'static str {
        match self {
            Self::Access => "at+jwt",
            Self::Delegation => "delegation+jwt",
            Self::Server(_) => "server+jwt",
            Self::Person(_) => "person+jwt",
            Self::PersonalData(_) => "custody+jwt",
        }
    }

    pub(crate) fn audience(self) -> &'a str {
        match self {
            Self::Access | Self::Delegation => "gateway",
            Self::Server(namespace) | Self::Person(namespace) | Self::PersonalData(namespace) => {
                namespace
            }
        }
    }
}

/// An ES256 key: quick to sign with, and known to every JWT library that an upstream may use.
pub struct SigningKey {
    private: EncodingKey,
    public: Jwk,
    kid: String,
}

impl SigningKey {
    /// Generates a private key, as the base64 of its PKCS #8 form.
    pub fn generate() -> anyhow::Result<SecretString> {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?;
        Ok(BASE64_STANDARD.encode(key).into())
    }

    /// Reads a key that [`Self::generate`] returned.
    pub fn decode(stored: &SecretString) -> anyhow::Result<Self> {
        let der = BASE64_STANDARD.decode(stored.expose_secret()).ok().context("not base64")?;
        let private = EncodingKey::from_ec_der(&der);
        let mut public = Jwk::from_encoding_key(&private, Algorithm::ES256)?;
        let kid = public.thumbprint(ThumbprintHash::SHA256)?;
        public.common.key_id = Some(kid.clone());
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Ok(Self { private, public, kid })
    }

    pub fn kid(&self) -> &str {
        &self.kid
    }

    /// Returns the public halves of `keys`, as a JWK set.
    pub fn jwks<'a>(keys: impl IntoIterator<Item = &'a Self>) -> String {
        let keys: Vec<_> = keys.into_iter().map(|key| &key.public).collect();
        serde_json::json!({ "keys": keys }).to_string()
    }

    /// Signs a token for `profile` that is valid for `ttl`.
    pub fn mint(
        &self,
        kind: TokenKind,
        profile: &Profile,
        ttl: Duration,
    ) -> anyhow::Result<String> {
        #[derive(Serialize)]
        struct Claims<'a> {
            iss: &'a str,
            aud: &'a str,
            iat: u64,
            exp: u64,
            #[serde(flatten)]
            profile: &'a Profile,
        }

        let iat = now().as_secs();
        let exp = iat.saturating_add(ttl.as_secs());
        let claims = Claims { iss: GATEWAY_ISSUER, aud: kind.audience(), iat, exp, profile };
        self.sign(kind.token_type(), &claims)
    }

    /// Signs `claims` as a compact JWS whose `typ` is `token_type`.
    pub fn sign(&self, token_type: &str, claims: &impl Serialize) -> anyhow::Result<String> {
        let header = Header {
            typ: Some(token_type.to_owned()),
            kid: Some(self.kid.clone()),
            ..Header::new(Algorithm::ES256)
        };
        Ok(jsonwebtoken::encode(&header, claims, &self.private)?)
    }
}
