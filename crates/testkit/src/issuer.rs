use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair},
};
use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use crate::LocalServer;

#[derive(Clone, Copy, Debug)]
pub enum Algorithm {
    Rs256,
    Es256,
    EdDsa,
}

/// A provider's key. It builds its tokens by hand, so that tests do not share the product's library.
pub struct TestKey {
    pub kid: String,
    pair: Pair,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ec(EcdsaKeyPair),
    Ed(Ed25519KeyPair),
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl TestKey {
    pub fn new(algorithm: Algorithm) -> Self {
        let pair = match algorithm {
            Algorithm::Rs256 => Pair::Rsa(RsaKeyPair::generate(KeySize::Rsa2048).unwrap()),
            Algorithm::Es256 => Pair::Ec(
                EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap(),
            ),
            Algorithm::EdDsa => Pair::Ed(Ed25519KeyPair::generate().unwrap()),
        };
        Self { kid: uuid::Uuid::new_v4().to_string(), pair }
    }

    pub fn jwk(&self) -> Value {
        let mut jwk = match &self.pair {
            Pair::Rsa(pair) => {
                let (n, e) = (pair.public_key().modulus(), pair.public_key().exponent());
                let (n, e) =
                    (n.big_endian_without_leading_zero(), e.big_endian_without_leading_zero());
                json!({ "kty": "RSA", "alg": "RS256", "n": encode(n), "e": encode(e) })
            }
            Pair::Ec(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({ "kty": "EC", "alg": "ES256", "crv": "P-256", "x": encode(x), "y": encode(y) })
            }
            Pair::Ed(pair) => {
                json!({ "kty": "OKP", "alg": "EdDSA", "crv": "Ed25519", "x": encode(pair.public_key()) })
            }
        };
        jwk["kid"] = self.kid.clone().into();
        jwk
    }

    pub fn pem(&self) -> String {
        let der = match &self.pair {
            Pair::Rsa(pair) => pair.public_key().as_der().unwrap(),
            Pair::Ec(pair) => pair.public_key().as_der().unwrap(),
            Pair::Ed(pair) => pair.public_key().as_der().unwrap(),
        };
        format!(
            "-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n",
            BASE64_STANDARD.encode(der.as_ref())
        )
    }

    pub fn sign(&self, claims: &Value) -> String {
        self.sign_as(&json!({ "alg": self.jwk()["alg"], "typ": "JWT", "kid": self.kid }), claims)
    }

    pub fn sign_as(&self, header: &Value, claims: &Value) -> String {
        let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let random = SystemRandom::new();
        let signature = match &self.pair {
            Pair::Rsa(pair) => {
                let mut bytes = vec![0; pair.public_modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut bytes)
                    .unwrap();
                encode(bytes)
            }
            Pair::Ec(pair) => encode(pair.sign(&random, message.as_bytes()).unwrap()),
            Pair::Ed(pair) => encode(pair.sign(message.as_bytes())),
        };
        format!("{message}.{signature}")
    }

    /// The classic forgery: the public key as an HMAC secret.
    pub fn forge_with_hmac(&self, claims: &Value) -> String {
        let header = json!({ "alg": "HS256", "kid": self.kid });
        let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, self.pem().as_bytes());
        format!("{message}.{}", encode(aws_lc_rs::hmac::sign(&key, message.as_bytes())))
    }
}

/// An identity provider with discovery at `<url>/.well-known/openid-configuration`.
pub struct TestIssuer {
    pub url: String,
    /// `None` while it is down.
    keys: Arc<Mutex<Option<Vec<Value>>>>,
    fetches: Arc<AtomicUsize>,
    _server: LocalServer,
}

impl TestIssuer {
    pub const AUDIENCE: &str = "https://mcp.example.org/mcp";

    pub async fn start(published: Vec<Value>) -> Self {
        let (keys, fetches) =
            (Arc::new(Mutex::new(Some(published))), Arc::<AtomicUsize>::default());
        let (served, counter) = (Arc::clone(&keys), Arc::clone(&fetches));
        let metadata = async |headers: HeaderMap| {
            let issuer = format!("http://{}/realm", headers["host"].to_str().unwrap());
            Json(json!({ "issuer": issuer, "jwks_uri": format!("{issuer}/keys") }))
        };
        let jwks = async move || {
            counter.fetch_add(1, Ordering::SeqCst);
            let keys = served.lock().unwrap().clone();
            keys.map(|keys| Json(json!({ "keys": keys }))).ok_or(StatusCode::BAD_GATEWAY)
        };
        let router = Router::new()
            .route("/realm/.well-known/openid-configuration", get(metadata))
            .route("/realm/keys", get(jwks));
        let server = LocalServer::start(router).await;
        Self { url: server.url("/realm"), keys, fetches, _server: server }
    }

    /// `None` makes the key set fail.
    pub fn publish(&self, keys: Option<Vec<Value>>) {
        *self.keys.lock().unwrap() = keys;
    }

    pub fn fetches(&self) -> usize {
        self.fetches.load(Ordering::SeqCst)
    }

    /// Valid claims, with `changes` on top. A null removes a claim.
    pub fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({ "iss": self.url, "aud": Self::AUDIENCE, "sub": "u1",
            "exp": Self::now() + 600, "scope": "feedback" });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    }

    pub fn now() -> u64 {
        std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
    }

    /// The claims of any token, unverified.
    pub fn read(token: &str) -> Value {
        serde_json::from_slice(
            &BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap(),
        )
        .unwrap()
    }
}
