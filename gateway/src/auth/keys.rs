//! The gateway's signing keys, which live in its database so that every replica has them.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use arc_swap::ArcSwap;
use identity::{GATEWAY_ISSUER, KeySource, Profile, SigningKey, TokenKind};
use jiff::Timestamp;
use secrecy::ExposeSecret;
use store::{Database, Row, Sql, Transaction, millis, now};
use tokio::sync::watch;

use super::read_monitor::ReadMonitor;

/// Long enough for every replica and server to have fetched a new key before it signs.
const PUBLISH_AHEAD: Duration = Duration::from_secs(10);
/// Longer than any token that the gateway mints without recording it.
const LINGER: Duration = Duration::from_mins(15);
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
    pub created: Timestamp,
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

/// The stored keys.
pub struct Keys(pub(crate) Database);

impl Keys {
    /// Every key, oldest first. The first use makes the first key.
    pub async fn list(&self) -> anyhow::Result<Vec<Key>> {
        let keys = read(&self.0.read(select()).await?)?;
        if keys.iter().any(|key| key.state == KeyState::Signing) {
            return Ok(keys);
        }
        let (mut transaction, _) = self.lock().await?;
        let keys = ensure_signer(&mut transaction).await?;
        transaction.commit().await?;
        Ok(keys)
    }

    /// Mints an access token, and keeps its key published until it expires.
    pub(crate) async fn mint(&self, profile: &Profile, ttl: Duration) -> anyhow::Result<String> {
        Ok(self.mint_with_kid(profile, ttl).await?.0)
    }

    /// As [`Self::mint`], and also gives the id of the key that signed it.
    pub(super) async fn mint_with_kid(
        &self,
        profile: &Profile,
        ttl: Duration,
    ) -> anyhow::Result<(String, String)> {
        let keys = self.list().await?;
        let signer = signer(&keys)?;
        let expires = now().saturating_add(millis(ttl));
        let keep = Sql::new(
            "UPDATE signing_keys SET needed_until = ? WHERE number = ? AND needed_until < ?",
        );
        self.0.write(keep.bind(expires).bind(signer.number).bind(expires)).await?;
        Ok((signer.pair.mint(TokenKind::Access, profile, ttl)?, signer.kid().to_owned()))
    }

    /// Mints a token for use at once, which its key outlives anyway.
    pub(crate) async fn mint_brief(
        &self,
        kind: TokenKind<'_>,
        profile: &Profile,
    ) -> anyhow::Result<String> {
        signer(&self.list().await?)?.pair.mint(kind, profile, Duration::from_mins(2))
    }

    /// Adds a key that starts to sign shortly.
    pub async fn rotate(&self) -> anyhow::Result<()> {
        let (mut transaction, _) = self.lock().await?;
        ensure_signer(&mut transaction).await?;
        add(&mut transaction, PUBLISH_AHEAD).await?;
        Ok(transaction.commit().await?)
    }

    /// Withdraws keys and so their tokens. If the signing key goes, another takes over at once.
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
            transaction.run(revoke.bind(now()).bind(key.number)).await?;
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
        let keys = read(&transaction.run(select()).await?)?;
        Ok((transaction, keys))
    }
}

fn select() -> Sql {
    Sql::new("SELECT number, private_key, created_at, signs_from, needed_until, revoked_at")
        .push("FROM signing_keys ORDER BY number DESC")
}

fn read(newest_first: &[store::AnyRow]) -> anyhow::Result<Vec<Key>> {
    let now = now();
    // When the next newer key began to sign.
    let mut replaced_at: Option<i64> = None;
    let mut keys = Vec::new();
    for row in newest_first {
        let time = |column| row.try_get::<i64, _>(column);
        let (signs_from, needed_until) = (time("signs_from")?, time("needed_until")?);
        let revoked_at: Option<i64> = row.try_get("revoked_at")?;
        let state = match replaced_at {
            _ if revoked_at.is_some() => KeyState::Revoked,
            None if signs_from > now => KeyState::Next,
            None => KeyState::Signing,
            Some(at) if now < needed_until.max(at + millis(LINGER)) => KeyState::Retiring,
            Some(_) => KeyState::Retired,
        };
        if signs_from <= revoked_at.unwrap_or(now) {
            replaced_at = Some(signs_from);
        }
        let key = SigningKey::decode(&row.try_get::<String, _>("private_key")?.into());
        keys.push(Key {
            state,
            created: Timestamp::from_millisecond(time("created_at")?)?,
            number: time("number")?,
            pair: key.context("a stored signing key is damaged")?.into(),
        });
    }
    keys.reverse();
    Ok(keys)
}

fn signer(keys: &[Key]) -> anyhow::Result<&Key> {
    keys.iter().find(|key| key.state == KeyState::Signing).context("there is no signing key")
}

async fn ensure_signer(transaction: &mut Transaction) -> anyhow::Result<Vec<Key>> {
    let keys = read(&transaction.run(select()).await?)?;
    match keys.last() {
        _ if signer(&keys).is_ok() => return Ok(keys),
        Some(next) if next.state == KeyState::Next => {
            let promote = Sql::new("UPDATE signing_keys SET signs_from = 0 WHERE number = ?");
            transaction.run(promote.bind(next.number)).await?;
        }
        _ => add(transaction, Duration::ZERO).await?,
    }
    read(&transaction.run(select()).await?)
}

async fn add(transaction: &mut Transaction, delay: Duration) -> anyhow::Result<()> {
    // 0 rather than now, or a replica with a slower clock would find no signer and add another.
    let signs_from = if delay.is_zero() { 0 } else { now() + millis(delay) };
    let insert = Sql::new("INSERT INTO signing_keys (number, private_key, created_at, signs_from)")
        .push("SELECT coalesce(max(number), 0) + 1, ?, ?, ? FROM signing_keys")
        .bind(SigningKey::generate()?.expose_secret())
        .bind(now())
        .bind(signs_from);
    transaction.run(insert).await?;
    Ok(())
}

/// The keys as a running gateway uses them.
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

    /// Follows rotations and revocations, for ever. While the database is away, the keys stay.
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
