#![cfg(test)]

use std::time::Duration;

use identity::{
    ClaimRules, Issuer, KeySource, MAX_TOKEN_BYTES, Profile, SigningKey, TokenError, TokenKind,
    Verifier,
};
use serde_json::json;
use testkit::{Algorithm, TestIssuer, TestKey, assert_contains, until};

fn outside(name: &str, keys: Option<KeySource>) -> anyhow::Result<Issuer> {
    let (audiences, client_ids) = (vec![TestIssuer::AUDIENCE.into()], vec!["our-client".into()]);
    Issuer::outside(name, audiences, client_ids, keys, ClaimRules::new(None))
}

async fn verifier(issuer: &TestIssuer, keys: Option<KeySource>) -> Verifier {
    let verifier = Verifier::start(vec![outside(&issuer.url, keys).unwrap()], MAX_TOKEN_BYTES);
    until("the keys arrive", async || verifier.has_keys()).await;
    verifier
}

#[tokio::test]
async fn every_algorithm_works_with_every_source_of_keys() {
    let keys = [Algorithm::Rs256, Algorithm::Es256, Algorithm::EdDsa].map(TestKey::new);
    let mut jwks: Vec<_> = keys.iter().map(TestKey::jwk).collect();
    jwks.extend([json!({ "kty": "oct", "k": "c2VjcmV0" }), json!({ "kty": "new" }), json!(7)]);
    let issuer = TestIssuer::start(jwks.clone()).await;
    let directory = tempfile::tempdir().unwrap();
    let (jwks_file, pem_file) = (directory.path().join("jwks"), directory.path().join("pem"));
    std::fs::write(&jwks_file, format!("\u{feff}{}", json!({ "keys": jwks }))).unwrap();
    std::fs::write(
        &pem_file,
        keys.iter().map(|key| key.pem().replace('\n', "\r\n")).collect::<String>(),
    )
    .unwrap();

    let url = KeySource::JwksUrl(format!("{}/keys", issuer.url).parse().unwrap());
    for source in
        [None, Some(url), Some(KeySource::JwksFile(jwks_file)), Some(KeySource::PemFile(pem_file))]
    {
        let verifier = verifier(&issuer, source).await;
        for key in &keys {
            let caller = verifier.verify(&key.sign(&issuer.claims(json!({})))).await.unwrap();
            assert_eq!((&*caller.realm, &*caller.subject), (&*issuer.url, "u1"));
        }
    }
}

#[tokio::test]
async fn each_claim_is_required_and_checked() {
    let key = TestKey::new(Algorithm::EdDsa);
    let issuer = TestIssuer::start(vec![key.jwk()]).await;
    let (verifier, now) = (verifier(&issuer, None).await, TestIssuer::now());
    for (changes, expected) in [
        (
            json!({ "aud": ["other", "https://mcp.example.org/mcp/"], "nbf": now + 2, "exp": 9e9 + 0.5 }),
            None,
        ),
        (json!({ "aud": null, "client_id": "our-client", "token_use": "access" }), None),
        (json!({ "exp": null }), Some(TokenError::BadClaim("exp"))),
        (json!({ "exp": "never" }), Some(TokenError::BadClaim("exp"))),
        (json!({ "exp": now - 1 }), Some(TokenError::Expired)),
        (json!({ "nbf": now + 30 }), Some(TokenError::NotYetValid)),
        (json!({ "nbf": "now" }), Some(TokenError::BadClaim("nbf"))),
        (json!({ "iss": null }), Some(TokenError::UnknownIssuer)),
        (json!({ "iss": format!("{}/", issuer.url) }), Some(TokenError::UnknownIssuer)),
        (json!({ "sub": null }), Some(TokenError::BadClaim("sub"))),
        (json!({ "sub": "" }), Some(TokenError::BadClaim("sub"))),
        (json!({ "aud": null }), Some(TokenError::WrongAudience)),
        (json!({ "aud": null, "client_id": "another" }), Some(TokenError::WrongAudience)),
        (json!({ "aud": "other", "client_id": "our-client" }), Some(TokenError::WrongAudience)),
        (json!({ "token_use": "id" }), Some(TokenError::WrongKind)),
    ] {
        let token = key.sign(&issuer.claims(changes.clone()));
        assert_eq!(verifier.verify(&token).await.err(), expected, "{changes}");
    }
}

#[tokio::test]
async fn a_key_counts_only_for_its_own_issuer_and_purpose() {
    let [ours, theirs, for_encryption] = [Algorithm::Es256; 3].map(TestKey::new);
    let mut encryption_jwk = for_encryption.jwk();
    encryption_jwk["use"] = "enc".into();
    let one = TestIssuer::start(vec![ours.jwk(), encryption_jwk]).await;
    let other = TestIssuer::start(vec![theirs.jwk()]).await;
    let issuers = [&one, &other].map(|issuer| outside(&issuer.url, None).unwrap());
    let verifier = Verifier::start(issuers.into(), MAX_TOKEN_BYTES);

    assert_eq!(
        verifier.verify(&theirs.sign(&other.claims(json!({})))).await.unwrap().realm,
        other.url
    );
    for key in [theirs, for_encryption] {
        assert_eq!(
            verifier.verify(&key.sign(&one.claims(json!({})))).await,
            Err(TokenError::BadSignature)
        );
    }
}

#[tokio::test]
async fn rotation_needs_no_restart_and_unknown_keys_cause_one_fetch() {
    let [old, new, stranger] = [Algorithm::Es256; 3].map(TestKey::new);
    let issuer = TestIssuer::start(vec![old.jwk()]).await;
    let (verifier, claims) = (verifier(&issuer, None).await, issuer.claims(json!({})));
    let cached = old.sign(&claims);
    verifier.verify(&cached).await.unwrap();

    issuer.publish(Some(vec![new.jwk()]));
    verifier.verify(&new.sign(&claims)).await.unwrap();
    assert_eq!(verifier.verify(&cached).await, Err(TokenError::BadSignature));
    for _ in 0..20 {
        assert_eq!(verifier.verify(&stranger.sign(&claims)).await, Err(TokenError::BadSignature));
    }
    assert_eq!(issuer.fetches(), 2);
}

#[tokio::test]
async fn an_outage_keeps_known_keys_and_delays_only_unknown_ones() {
    let [key, stranger] = [Algorithm::Es256; 2].map(TestKey::new);
    let issuer = TestIssuer::start(vec![key.jwk()]).await;
    let (running, claims) = (verifier(&issuer, None).await, issuer.claims(json!({})));
    issuer.publish(None);
    assert_eq!(running.verify(&stranger.sign(&claims)).await, Err(TokenError::BadSignature));
    running.verify(&key.sign(&claims)).await.unwrap();

    let starting = Verifier::start(vec![outside(&issuer.url, None).unwrap()], MAX_TOKEN_BYTES);
    assert_eq!(starting.verify(&key.sign(&claims)).await, Err(TokenError::KeysUnavailable));
    issuer.publish(Some(vec![key.jwk()]));
    until("it recovers", async || starting.verify(&key.sign(&claims)).await.is_ok()).await;
}

#[tokio::test]
async fn a_cached_token_stops_at_expiry_and_when_its_key_leaves_the_file() {
    let [old, new] = [Algorithm::EdDsa; 2].map(TestKey::new);
    let (issuer, file) =
        (TestIssuer::start(Vec::new()).await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, old.pem()).unwrap();
    let verifier = verifier(&issuer, Some(KeySource::PemFile(file.path().into()))).await;
    let (brief, lasting) = (json!({ "exp": TestIssuer::now() + 3 }), json!({}));
    let [brief, lasting] = [brief, lasting].map(|changes| old.sign(&issuer.claims(changes)));
    verifier.verify(&brief).await.and(verifier.verify(&lasting).await).unwrap();

    until("it expires", async || verifier.verify(&brief).await == Err(TokenError::Expired)).await;
    std::fs::write(&file, new.pem()).unwrap();
    until("its key goes", async || {
        verifier.verify(&lasting).await == Err(TokenError::BadSignature)
    })
    .await;
}

#[tokio::test]
async fn a_token_of_the_gateways_is_good_for_one_thing() {
    let key = SigningKey::decode(&SigningKey::generate().unwrap()).unwrap();
    let (_keep, jwks) = tokio::sync::watch::channel(SigningKey::jwks([&key]));
    let profile =
        Profile { realm: "https://idp".into(), subject: "u1".into(), ..Profile::default() }
            .with_claims(&[("drupal".into(), "d1".into())]);
    let kinds = [
        TokenKind::Access,
        TokenKind::Server("wiki"),
        TokenKind::Server("files"),
        TokenKind::Server("gateway"),
    ];
    for (accepted, wanted) in kinds.into_iter().enumerate() {
        let issuer = Issuer::gateway(wanted, KeySource::Shared(jwks.clone())).unwrap();
        let verifier = Verifier::start(vec![issuer], MAX_TOKEN_BYTES);
        for (place, kind) in kinds.into_iter().enumerate() {
            let caller =
                verifier.verify(&key.mint(kind, &profile, Duration::from_mins(1)).unwrap()).await;
            assert_eq!(
                caller.ok().as_deref(),
                (place == accepted).then_some(&profile),
                "{kind:?} at {wanted:?}"
            );
        }
    }
}

#[test]
fn a_mistaken_issuer_is_refused_with_the_fix() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("-----BEGIN {0}-----\nAA==\n-----END {0}-----", "PRIVATE KEY"))
        .unwrap();
    let error = |name, keys| format!("{:#}", outside(name, keys).err().unwrap());
    assert_contains(
        error("https://idp", Some(KeySource::PemFile(file.path().into()))),
        "give its public half",
    );
    assert_contains(error("local", None), "cannot be an outside issuer");
    assert_contains(error("idp.example.org", None), "starts with `http://` or `https://`");
}
