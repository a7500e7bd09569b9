//! Random secrets: cookies, links, codes and refresh tokens.

use anyhow::Context;
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    digest::{SHA256, digest},
    hmac,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};
use uuid::Uuid;

/// A secret value. A generated one has too much entropy to guess, so a plain hash is enough to
/// store it by.
#[derive(Clone, Debug)]
pub(crate) struct Secret(SecretString);

impl Secret {
    /// Generates a secret from 244 bits of the system's random generator.
    pub(crate) fn generate() -> Self {
        Self::from(
            &*BASE64.encode([Uuid::new_v4().into_bytes(), Uuid::new_v4().into_bytes()].concat()),
        )
    }

    pub(crate) fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Returns the SHA-256 hash in base64url, which is also PKCE's `S256` challenge.
    pub(crate) fn hash(&self) -> String {
        BASE64.encode(digest(&SHA256, self.expose().as_bytes()))
    }

    /// Checks whether `other` is this secret. It compares hashes, so the time taken reveals
    /// nothing.
    pub(crate) fn is(&self, other: &str) -> bool {
        self.hash() == Self::from(other).hash()
    }

    /// Derives another secret for `purpose`, which does not reveal this one.
    pub(crate) fn derive(&self, purpose: &str) -> Self {
        Self::from(&*BASE64.encode(self.bytes_for(purpose)))
    }

    /// Encrypts `text`, so that it can be stored beside this secret's hash.
    pub(crate) fn seal(&self, text: &str) -> anyhow::Result<String> {
        let mut bytes = text.as_bytes().to_vec();
        let nonce = self.cipher()?.seal_in_place_append_tag(Aad::empty(), &mut bytes)?;
        Ok(BASE64.encode([nonce.as_ref().as_slice(), &bytes].concat()))
    }

    /// Decrypts what [`Self::seal`] returned.
    pub(crate) fn open(&self, sealed: &str) -> anyhow::Result<Self> {
        let mut bytes = BASE64.decode(sealed)?;
        let (nonce, rest) =
            bytes.split_at_mut_checked(NONCE_LEN).context("the sealed text is too short")?;
        let nonce = Nonce::try_assume_unique_for_key(nonce)?;
        Ok(str::from_utf8(self.cipher()?.open_in_place(nonce, Aad::empty(), rest)?)?.into())
    }

    fn cipher(&self) -> anyhow::Result<RandomizedNonceKey> {
        Ok(RandomizedNonceKey::new(&AES_256_GCM, self.bytes_for("sealing").as_ref())?)
    }

    fn bytes_for(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.expose().as_bytes()), purpose.as_bytes())
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.expose())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self(text.into()))
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::Secret;

    #[test]
    fn the_hash_is_that_of_rfc_7636() {
        let verifier = Secret::from("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");
        assert_eq!(verifier.hash(), "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }

    #[test]
    fn only_the_secret_itself_opens_what_it_sealed() {
        let secret = Secret::generate();
        let sealed = secret.seal("inside").unwrap();
        assert_eq!(secret.open(&sealed).unwrap().expose(), "inside");
        assert!(Secret::from(&*secret.hash()).open(&sealed).is_err() && secret.open("").is_err());
    }
}
