//! An issuer's current keys, kept fresh as they rotate.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use arc_swap::ArcSwapOption;
use tokio::{
    sync::{Mutex, watch},
    time::Instant,
};
use url::Url;

use crate::{
    discovery::{Metadata, fetch},
    keys::{PublicKey, parse_jwks, parse_pem},
};

/// The least time between two fetches that unknown keys cause, however many tokens ask.
const COOLDOWN: Duration = Duration::from_secs(5);

/// The metric that counts failed reads of signing keys, by `issuer`.
pub const KEY_READ_FAILURES: &str = "countersign_key_read_failures_total";

/// Where an issuer's public keys come from.
#[derive(Clone, Debug)]
pub enum KeySource {
    /// The `jwks_uri` in the metadata of the issuer with this name.
    Discovery(String),
    JwksUrl(Url),
    JwksFile(PathBuf),
    PemFile(PathBuf),
    /// The gateway at this origin.
    Gateway(Url),
    /// A JWK set that this process keeps up to date.
    Shared(watch::Receiver<String>),
}

impl KeySource {
    fn refresh_interval(&self) -> Duration {
        match self {
            Self::Discovery(_) | Self::JwksUrl(_) => Duration::from_mins(5),
            Self::Shared(_) => Duration::from_millis(500),
            // A key that the gateway withdraws must stop working within five seconds.
            Self::Gateway(_) | Self::JwksFile(_) | Self::PemFile(_) => Duration::from_secs(2),
        }
    }

    async fn load(&self) -> anyhow::Result<Vec<PublicKey>> {
        let url = match self {
            Self::Discovery(issuer) => Metadata::discover(issuer).await?.keys_url()?,
            Self::JwksUrl(url) => url.clone(),
            Self::Gateway(origin) => origin.join("/.well-known/jwks.json")?,
            Self::JwksFile(_) | Self::PemFile(_) | Self::Shared(_) => {
                return self.read_local()?.context("the keys are not local");
            }
        };
        parse_jwks(&fetch(&url).await?).with_context(|| url.to_string())
    }

    /// Reads the keys without the network. Returns `None` for a source that needs it.
    fn read_local(&self) -> anyhow::Result<Option<Vec<PublicKey>>> {
        let (path, keys) = match self {
            Self::Discovery(_) | Self::JwksUrl(_) | Self::Gateway(_) => return Ok(None),
            Self::Shared(json) => return parse_jwks(json.borrow().as_bytes()).map(Some),
            Self::JwksFile(path) => (path, parse_jwks(service::read_text(path)?.as_bytes())),
            Self::PemFile(path) => (path, parse_pem(&service::read_text(path)?)),
        };
        keys.map(Some).with_context(|| format!("`{}`", path.display()))
    }
}

pub(crate) struct KeySet {
    source: KeySource,
    /// The current keys, or `None` until the first load succeeds.
    keys: ArcSwapOption<Vec<Arc<PublicKey>>>,
    /// Locked during a load. It holds the earliest time at which an unknown key may cause another.
    loading: Mutex<Instant>,
}

impl KeySet {
    /// Creates the set. A file is read at once, so that a wrong path stops start-up. A URL is left
    /// for later, so that a provider's outage does not.
    pub(crate) fn new(source: KeySource) -> anyhow::Result<Self> {
        let local = source.read_local()?;
        let set =
            Self { source, keys: ArcSwapOption::empty(), loading: Mutex::new(Instant::now()) };
        if let Some(keys) = local {
            ensure!(!keys.is_empty(), "the key set has no RS256, ES256 or EdDSA signing key");
            set.replace(keys);
        }
        Ok(set)
    }

    pub(crate) fn is_discovered(&self) -> bool {
        matches!(self.source, KeySource::Discovery(_))
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.keys.load().is_some()
    }

    /// Loads the set now, and says how many signing keys it has.
    pub(crate) async fn probe(&self) -> anyhow::Result<usize> {
        Ok(self.source.load().await?.len())
    }

    /// Finds a key, loading the set again if none matches.
    pub(crate) async fn find(&self, wanted: impl Fn(&PublicKey) -> bool) -> Option<Arc<PublicKey>> {
        let search = || self.keys.load().as_ref()?.iter().find(|key| wanted(key)).cloned();
        if let Some(key) = search() {
            return Some(key);
        }
        let mut next_allowed = self.loading.lock().await;
        if Instant::now() >= *next_allowed {
            // Set before as well as after, or a client that hangs up would skip the cooldown.
            *next_allowed = Instant::now() + COOLDOWN;
            if let Ok(keys) = self.source.load().await {
                self.replace(keys);
            }
            *next_allowed = Instant::now() + COOLDOWN;
        }
        drop(next_allowed);
        search()
    }

    /// Loads the set on a timer, for ever. A failure keeps the old keys.
    pub(crate) async fn keep_fresh(&self, issuer: &str) {
        let counter = metrics::counter!(KEY_READ_FAILURES, "issuer" => issuer.to_owned());
        counter.increment(0);
        let mut failures = 0_u32;
        loop {
            let loading = self.loading.lock().await;
            let outcome = self.source.load().await.map(|keys| self.replace(keys));
            drop(loading);

            let mut pause = self.source.refresh_interval();
            if let Err(error) = outcome {
                counter.increment(1);
                if failures == 0 {
                    tracing::warn!(issuer, "cannot load signing keys, and will retry: {error:#}");
                }
                pause = pause.min(Duration::from_millis(100 << failures.min(7)));
                failures = failures.saturating_add(1);
            } else if std::mem::take(&mut failures) > 0 {
                tracing::info!(issuer, "signing keys loaded");
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// Replaces the keys. An unchanged key keeps its `Arc`, which keeps the tokens cached under it
    /// valid.
    fn replace(&self, fresh: Vec<PublicKey>) {
        let old = self.keys.load_full().unwrap_or_default();
        let keys = fresh.into_iter().map(|key| {
            old.iter()
                .find(|old| old.source == key.source)
                .cloned()
                .unwrap_or_else(|| Arc::new(key))
        });
        self.keys.store(Some(Arc::new(keys.collect())));
    }
}
