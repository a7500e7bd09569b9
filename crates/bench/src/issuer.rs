//! RS256 tokens, as a provider would give them. The key is kept, so that another gateway can trust it.

use std::{fmt, fs, path::PathBuf, time::SystemTime};

use anyhow::Result;
use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde_json::json;

pub(crate) const ISSUER: &str = "https://login.bench.example";
pub(crate) const AUDIENCE: &str = "https://mcp.bench.example/mcp";

pub(crate) struct Issuer {
    key: RsaKeyPair,
    pub(crate) jwks_file: PathBuf,
}

impl Issuer {
    pub(crate) fn open() -> Result<Self> {
        let key_file = std::env::current_exe()?.with_file_name("bench-key.der");
        if !key_file.exists() {
            fs::write(&key_file, RsaKeyPair::generate(KeySize::Rsa2048)?.as_der()?.as_ref())?;
        }
        let key = RsaKeyPair::from_pkcs8(&fs::read(&key_file)?)?;
        let n = BASE64.encode(key.public_key().modulus().big_endian_without_leading_zero());
        let e = BASE64.encode(key.public_key().exponent().big_endian_without_leading_zero());
        let jwk = json!({ "kty": "RSA", "alg": "RS256", "kid": "bench", "n": n, "e": e });
        let jwks_file = key_file.with_file_name("bench-jwks.json");
        fs::write(&jwks_file, json!({ "keys": [jwk] }).to_string())?;
        Ok(Self { key, jwks_file })
    }

    /// There are 100 organizations, and user 0 is an admin of the first.
    pub(crate) fn token(&self, user: usize) -> Result<String> {
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        let header = json!({ "alg": "RS256", "typ": "JWT", "kid": "bench" });
        let claims = json!({
            "iss": ISSUER, "aud": AUDIENCE, "iat": now, "exp": now + 3600,
            "sub": format!("user-{user}"), "email": format!("user-{user}@bench.example"),
            "org": format!("org-{}", user % 100), "roles": [if user == 0 { "admin" } else { "member" }],
        });
        let [header, claims] = [header, claims].map(|part| BASE64.encode(part.to_string()));
        let message = format!("{header}.{claims}");
        let mut signature = vec![0; self.key.public_modulus_len()];
        self.key.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            message.as_bytes(),
            &mut signature,
        )?;
        Ok(format!("{message}.{}", BASE64.encode(signature)))
    }
}

impl fmt::Display for Issuer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "issuer: {ISSUER}\naudience: {AUDIENCE}\nkeys: {}", self.jwks_file.display())
    }
}
