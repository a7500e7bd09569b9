//! The gateway's signing keys, which live in its database so that every replica has them.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use arc_swap::ArcSwap;
use identity::{GATEWAY_ISSUER, KeySource, Profile, SigningKey, TokenKind};
use secrecy::ExposeSecret;
use store::{Database, FromRow, Rows, Sql, Timestamp, Transaction};
use tokio::sync::watch;

use super::read_monitor::ReadMonitor;

/// How long a new key is published before it signs, so that every replica and server has it.
const PUBLISH_AHEAD: Duration = Duration::from_secs(10);
/// How long a replaced key stays published: longer than any token that does not extend its key.
const RETIREMENT_DELAY: Duration = Duration::from_mins(15);
const POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum KeyState {
    /// Published, and about to sign.
    Next,
    Signing,
    /// Published until its tokens have expired.
    Retiring,
    Retired,
    Revoked,
}

pub struct Key {
    pub state: KeyState,
    pub created_at: Timestamp,
    number: i64,
    pair: Arc<SigningKey>,
}

impl Key {
    pub fn kid(&self) -> &str {
        self.pair.kid()
    }

    fn is_published(&self) -> bool {
        matches!(self.state, KeyState::Next | KeyState::Signing | KeyState::Retiring)
    }
}

/// Which keys to revoke.
pub enum Revoke {
    Kid(String),
    AllButNewest,
    All,
}

#[derive(FromRow)]
struct KeyRow {
    number: i64,
    private_key: String,
    created_at: Timestamp,
    signs_from: Timestamp,
    /// When the last access token that it signed expires.
    needed_until: Timestamp,
    revoked_at: Option<Timestamp>,
}

/// The store of signing keys.
pub struct Keys(pub(crate) Database);

impl Keys {
    /// Lists every key, oldest first. If none can sign, it first adds or promotes one.
    pub async fn list(&self) -> anyhow::Result<Vec<Key>> {
        let keys = decode(self.0.read(select()).await?.all()?)?;
        if keys.iter().any(|key| key.state == KeyState::Signing) {
            return Ok(keys);
        }
        let (mut transaction, _) = self.lock().await?;
        let keys = ensure_signer(&mut transaction).await?;
        transaction.commit().await?;
        Ok(keys)
    }

    /// Returns the key that signs now.
    pub(crate) async fn signer(&self) -> anyhow::Result<Arc<SigningKey>> {
        Ok(Arc::clone(&signer(&self.list().await?)?.pair))
    }

    /// Returns every key that is not revoked, as a JWK set. A receipt outlasts any token, so this
    /// has the retired ones too.
    pub(crate) async fn receipt_jwks(&self) -> anyhow::Result<String> {
        let keys = self.list().await?;
        let trusted = keys.iter().filter(|key| key.state != KeyState::Revoked);
        Ok(SigningKey::jwks(trusted.map(|key| &*key.pair)))
    }

    /// Mints an access token, and keeps its key published until it expires.
    pub(crate) async fn mint(&self, profile: &Profile, ttl: Duration) -> anyhow::Result<String> {
        Ok(self.mint_with_kid(profile, ttl).await?.0)
    }

    /// Mints as [`Self::mint`] does, and also returns the id of the key that signed it.
    pub(super) async fn mint_with_kid(
        &self,
        profile: &Profile,
        ttl: Duration,
    ) -> anyhow::Result<(String, String)> {
        let keys = self.list().await?;
        let signer = signer(&keys)?;
        let expires = Timestamp::now() + ttl;
        let keep = Sql::new(
            "UPDATE signing_keys SET needed_until = ? WHERE number = ? AND needed_until < ?",
        );
        self.0.write(keep.bind(expires).bind(signer.number).bind(expires)).await?;
        Ok((signer.pair.mint(TokenKind::Access, profile, ttl)?, signer.kid().to_owned()))
    }

    /// Mints a two-minute token. Its key stays published for longer than that anyway.
    pub(crate) async fn mint_brief(
        &self,
        kind: TokenKind<'_>,
        profile: &Profile,
    ) -> anyhow::Result<String> {
        self.signer().await?.mint(kind, profile, Duration::from_mins(2))
    }

    /// Adds a key that starts to sign shortly.
    pub async fn rotate(&self) -> anyhow::Result<()> {
        let (mut transaction, _) = self.lock().await?;
        ensure_signer(&mut transaction).await?;
        add(&mut transaction, PUBLISH_AHEAD).await?;
        Ok(transaction.commit().await?)
    }

    /// Revokes keys, and with them their tokens. If the signing key is among them, another takes
    /// over at once.
    pub async fn revoke(&self, which: &Revoke) -> anyhow::Result<()> {
        let (mut transaction, mut keys) = self.lock().await?;
        match which {
            Revoke::Kid(kid) => keys.retain(|key| key.kid() == kid),
            Revoke::AllButNewest => {
                keys.retain(Key::is_published);
                keys.pop();
            }
            Revoke::All => {}
        }
        match (which, keys.is_empty()) {
            (Revoke::Kid(kid), true) => bail!("there is no key `{kid}`; `keys list` shows them"),
            (Revoke::AllButNewest, true) => {
                bail!(
                    "there is no older key; run `keys rotate` first, or end every token with `--all`"
                )
            }
            _ => {}
        }
        for key in keys {
            let revoke = Sql::new("UPDATE signing_keys SET revoked_at = ? WHERE number = ?");
            transaction.run(revoke.bind(Timestamp::now()).bind(key.number)).await?;
            transaction
                .run(Sql::new("DELETE FROM printed_tokens WHERE kid = ?").bind(key.kid()))
                .await?;
        }
        ensure_signer(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    async fn lock(&self) -> anyhow::Result<(Transaction, Vec<Key>)> {
        let mut transaction = self.0.begin().await?;
        transaction.lock("signing keys").await?;
        let keys = decode(transaction.run(select()).await?.all()?)?;
        Ok((transaction, keys))
    }
}

fn select() -> Sql {
    Sql::new("SELECT number, private_key, created_at, signs_from, needed_until, revoked_at")
        .push("FROM signing_keys ORDER BY number DESC")
}

/// Decodes the keys and works out their states. Returns them oldest first.
fn decode(newest_first: Vec<KeyRow>) -> anyhow::Result<Vec<Key>> {
    let now = Timestamp::now();
    // When the next newer key began to sign.
    let mut replaced_at: Option<Timestamp> = None;
    let mut keys = Vec::new();
    for row in newest_first {
        let state = match replaced_at {
            _ if row.revoked_at.is_some() => KeyState::Revoked,
            None if row.signs_from > now => KeyState::Next,
            None => KeyState::Signing,
            Some(at) if now < row.needed_until.max(at + RETIREMENT_DELAY) => KeyState::Retiring,
            Some(_) => KeyState::Retired,
        };
        if row.signs_from <= row.revoked_at.unwrap_or(now) {
            replaced_at = Some(row.signs_from);
        }
        let pair = SigningKey::decode(&row.private_key.into())
            .context("a stored signing key is damaged")?;
        keys.push(Key { state, created_at: row.created_at, number: row.number, pair: pair.into() });
    }
    keys.reverse();
    Ok(keys)
}

fn signer(keys: &[Key]) -> anyhow::Result<&Key> {
    keys.iter().find(|key| key.state == KeyState::Signing).context("there is no signing key")
}

async fn ensure_signer(transaction: &mut Transaction) -> anyhow::Result<Vec<Key>> {
    let keys = decode(transaction.run(select()).await?.all()?)?;
    match keys.last() {
        _ if signer(&keys).is_ok() => return Ok(keys),
        Some(next) if next.state == KeyState::Next => {
            let promote = Sql::new("UPDATE signing_keys SET signs_from = 0 WHERE number = ?");
            transaction.run(promote.bind(next.number)).await?;
        }
        _ => add(transaction, Duration::ZERO).await?,
    }
    decode(transaction.run(select()).await?.all()?)
}

async fn add(transaction: &mut Transaction, delay: Duration) -> anyhow::Result<()> {
    // The epoch rather than now, or a replica with a slower clock would find no signer and add
    // another.
    let signs_from = if delay.is_zero() { Timestamp::UNIX_EPOCH } else { Timestamp::now() + delay };
    let insert = Sql::new("INSERT INTO signing_keys (number, private_key, created_at, signs_from)")
        .push("SELECT coalesce(max(number), 0) + 1, ?, ?, ? FROM signing_keys")
        .bind(SigningKey::generate()?.expose_secret())
        .bind(Timestamp::now())
        .bind(signs_from);
    transaction.run(insert).await?;
    Ok(())
}

/// A running gateway's cache of the signing key and the published key set.
pub(crate) struct KeyRing {
    keys: Keys,
    signer: ArcSwap<SigningKey>,
    jwks: watch::Sender<String>,
}

impl KeyRing {
    pub(crate) async fn load(keys: Keys) -> anyhow::Result<Self> {
        let (signer, jwks) = Self::current(&keys).await?;
        Ok(Self { keys, signer: ArcSwap::new(signer), jwks: watch::Sender::new(jwks) })
    }

    async fn current(keys: &Keys) -> anyhow::Result<(Arc<SigningKey>, String)> {
        let keys = keys.list().await?;
        let published = keys.iter().filter(|key| key.is_published()).map(|key| &*key.pair);
        Ok((Arc::clone(&signer(&keys)?.pair), SigningKey::jwks(published)))
    }

    /// Polls for rotations and revocations, for ever. During a database outage the cache is kept.
    pub(crate) async fn follow(&self) {
        let failures = metrics::counter!(identity::KEY_READ_FAILURES, "issuer" => GATEWAY_ISSUER);
        let monitor = ReadMonitor::new("the signing keys", failures);
        loop {
            tokio::time::sleep(POLL).await;
            if let Some((signer, jwks)) = monitor.run(Self::current(&self.keys)).await {
                self.jwks.send_replace(jwks);
                self.signer.store(signer);
            }
        }
    }

    pub(crate) fn signer(&self) -> arc_swap::Guard<Arc<SigningKey>> {
        self.signer.load()
    }

    pub(crate) fn jwks(&self) -> String {
        self.jwks.borrow().clone()
    }

    pub(crate) fn source(&self) -> KeySource {
        KeySource::Shared(self.jwks.subscribe())
    }
}
