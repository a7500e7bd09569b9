//! Public keys, read from a JWK set or from PEM text.

use anyhow::{Context, ensure};
use jsonwebtoken::{
    Algorithm, DecodingKey, Validation,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

/// A key that verifies signatures of one algorithm.
pub(crate) struct PublicKey {
    /// The text that the key was read from, which tells an unchanged key from a new one.
    pub(crate) source: String,
    kid: Option<String>,
    algorithm: Algorithm,
    key: DecodingKey,
}

impl PublicKey {
    /// Checks whether this key made the token's signature. It does not check the claims.
    pub(crate) fn signed(&self, token: &str, header: &jsonwebtoken::Header) -> bool {
        let other_kid = matches!((&self.kid, &header.kid), (Some(a), Some(b)) if a != b);
        if other_kid || header.alg != self.algorithm {
            return false;
        }
        let mut signature_only = Validation::new(self.algorithm);
        signature_only.required_spec_claims.clear();
        signature_only.validate_exp = false;
        signature_only.validate_aud = false;
        jsonwebtoken::decode::<IgnoredAny>(token, &self.key, &signature_only).is_ok()
    }
}

/// Returns the claims of a compact JWS of `token_type`, if a key in `jwks` signed it. It checks no
/// claim, so it is for records and not for access.
pub fn verify_record(jws: &str, token_type: &str, jwks: &str) -> anyhow::Result<Value> {
    let header = jsonwebtoken::decode_header(jws).ok().context("it is not a compact JWS")?;
    ensure!(header.typ.as_deref() == Some(token_type), "its type is not `{token_type}`");
    let keys = parse_jwks(jwks.as_bytes())?;
    ensure!(
        keys.iter().any(|key| key.kid == header.kid),
        "the key that it names is not among the keys; it may be revoked, or another gateway's"
    );
    ensure!(
        keys.iter().any(|key| key.signed(jws, &header)),
        "its signature does not fit, so it was changed after it was signed"
    );
    Ok(jsonwebtoken::dangerous::insecure_decode(jws)?.claims)
}

/// Reads the signing keys of a JWK set. It skips the encryption keys and other types that providers
/// mix in.
pub(crate) fn parse_jwks(json: &[u8]) -> anyhow::Result<Vec<PublicKey>> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<Value>,
    }
    let set: Set = serde_json::from_slice(json).context(r#"expected a JWK set, `{"keys":[…]}`"#)?;
    Ok(set.keys.iter().filter_map(signing_key).collect())
}

fn signing_key(entry: &Value) -> Option<PublicKey> {
    let jwk = Jwk::deserialize(entry).ok()?;
    let (algorithm, name) = match &jwk.algorithm {
        AlgorithmParameters::RSA(_) => (Algorithm::RS256, "RS256"),
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
            (Algorithm::ES256, "ES256")
        }
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
            (Algorithm::EdDSA, "EdDSA")
        }
        _ => return None,
    };
    let allows = |field: &str, wanted: &str| {
        entry.get(field).is_none_or(|value| crate::claims::strings(value).contains(&wanted))
    };
    if !(allows("use", "sig") && allows("key_ops", "verify") && allows("alg", name)) {
        return None;
    }
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    Some(PublicKey { source: entry.to_string(), kid: jwk.common.key_id, algorithm, key })
}

/// Reads every public key or certificate in `text`. Holding two lets an issuer rotate without a
/// gap.
pub(crate) fn parse_pem(text: &str) -> anyhow::Result<Vec<PublicKey>> {
    ensure!(
        !text.contains("PRIVATE KEY-----"),
        "this is a private key; give its public half (`openssl pkey -pubout -in FILE`)"
    );
    let blocks = text.split("-----BEGIN ").skip(1);
    let keys: Vec<_> = blocks
        .map(|block| pem_key(format!("-----BEGIN {}", block.trim())))
        .collect::<Option<_>>()
        .context("expected an RSA, P-256 or Ed25519 public key")?;
    ensure!(!keys.is_empty(), "expected PEM text, starting with `-----BEGIN PUBLIC KEY-----`");
    Ok(keys)
}

fn pem_key(source: String) -> Option<PublicKey> {
    let pem = source.as_bytes();
    let (algorithm, key) = (DecodingKey::from_rsa_pem(pem).map(|key| (Algorithm::RS256, key)))
        .or_else(|_| DecodingKey::from_ec_pem(pem).map(|key| (Algorithm::ES256, key)))
        .or_else(|_| DecodingKey::from_ed_pem(pem).map(|key| (Algorithm::EdDSA, key)))
        .ok()?;
    Some(PublicKey { source, kid: None, algorithm, key })
}
