//! Legacy clients' sessions, without storage.
//!
//! The session id holds what the client declared in `initialize`, with a MAC that any replica can
//! check. A missing or foreign id is never an error; the client is taken to have declared nothing.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
};

use axum::http::{HeaderMap, HeaderValue};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use store::{Database, Rows, Sql};
use tokio::sync::watch;
use wire::{RawJson, RawObject, raw};

use crate::{
    limits::PersonKey,
    protocol::{SESSION_HEADER, capability_for},
    util::Waiters,
};

/// The most that a session id holds of capabilities, which keeps the header well within what
/// proxies pass.
const MAX_CAPABILITIES_BYTES: usize = 1024;
const REMEMBERED_SESSIONS: usize = 10_000;
/// How many sessions of one person keep their preferences: more than they can have listening.
const REMEMBERED_FOR_EACH_PERSON: usize = 128;

/// What a session id holds. Clients keep their ids across upgrades, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientSession {
    /// A random number that tells one person's clients apart.
    pub(crate) nonce: u64,
    pub(crate) client: Option<ClientInfo>,
    pub(crate) capabilities: RawJson,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClientInfo {
    pub(crate) name: String,
    version: String,
}

/// What a legacy client sets after its handshake. Only the replica that was told knows it.
#[derive(Clone, Default)]
pub(crate) struct Preferences {
    pub(crate) log_level: Option<String>,
    pub(crate) subscriptions: BTreeSet<String>,
}

pub(crate) struct ClientSessions {
    key: [u8; blake3::KEY_LEN],
    preferences: Cache<(PersonKey, u64), watch::Sender<Preferences>>,
    /// The sessions that each person has preferences for, oldest first.
    nonces: Cache<PersonKey, Arc<Mutex<Vec<u64>>>>,
    /// Calls that can be cancelled, by person, session and request id.
    pub(crate) cancellations: Waiters<(PersonKey, Option<u64>, String), ()>,
    /// Requests to clients that await a response, by person and the request's id.
    pub(crate) answers: Waiters<(PersonKey, String), RawObject>,
}

impl ClientSession {
    pub(crate) fn from_initialize(params: &RawObject) -> Self {
        let declared = params.object("capabilities").unwrap_or_default();
        let mut capabilities = declared.to_json();
        if capabilities.get().len() > MAX_CAPABILITIES_BYTES {
            let needed =
                ["elicitation/create", "sampling/createMessage", "roots/list"].map(capability_for);
            let names = needed.into_iter().flatten().filter(|name| declared.get(name).is_some());
            capabilities = raw(&names
                .map(|name| (name, serde_json::json!({})))
                .collect::<serde_json::Value>());
        }
        let client = params.object("clientInfo").and_then(|info| {
            let version = format!("{:.40}", info.text("version").unwrap_or_default());
            Some(ClientInfo { name: format!("{:.100}", info.text("name")?), version })
        });
        Self { nonce: uuid::Uuid::new_v4().as_u64_pair().1, client, capabilities }
    }
}

impl ClientSessions {
    pub(crate) async fn load(database: &Database) -> anyhow::Result<Arc<Self>> {
        let mut fresh = [0; 32];
        aws_lc_rs::rand::fill(&mut fresh)?;
        // Whichever replica is first decides; the update only makes the row come back.
        let keep = Sql::insert(
            "secrets",
            [("name", "session".into()), ("value", (&BASE64.encode(fresh)).into())],
        )
        .push("ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING value");
        let secret: String = database.write(keep).await?.scalar()?;
        Ok(Arc::new(Self {
            key: blake3::derive_key("countersign session note", secret.as_bytes()),
            preferences: Cache::new(REMEMBERED_SESSIONS),
            nonces: Cache::new(REMEMBERED_SESSIONS),
            cancellations: Waiters::default(),
            answers: Waiters::default(),
        }))
    }

    pub(crate) fn encode_id(
        &self,
        person: &PersonKey,
        session: &ClientSession,
    ) -> Option<HeaderValue> {
        let text = BASE64.encode(raw(session).get());
        format!("{text}.{}", BASE64.encode(self.tag(person, &text).as_bytes())).try_into().ok()
    }

    pub(crate) fn decode_id(
        &self,
        person: &PersonKey,
        headers: &HeaderMap,
    ) -> Option<ClientSession> {
        let (text, tag) = headers.get(SESSION_HEADER)?.to_str().ok()?.split_once('.')?;
        (self.tag(person, text) == *BASE64.decode(tag).ok()?).then_some(())?;
        serde_json::from_slice(&BASE64.decode(text).ok()?).ok()
    }

    /// The MAC of a session id. Comparing two takes constant time.
    fn tag(&self, person: &PersonKey, text: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.key, raw(&(person.key(), text)).get().as_bytes())
    }

    pub(crate) fn preferences(
        &self,
        person: &PersonKey,
        session: &ClientSession,
    ) -> watch::Sender<Preferences> {
        let mut is_new = false;
        let Ok(preferences) =
            self.preferences.get_or_insert_with(&(person.clone(), session.nonce), || {
                is_new = true;
                Ok::<_, Infallible>(watch::Sender::default())
            });
        if is_new {
            self.make_room(person, session.nonce);
        }
        preferences
    }

    /// Records a new session. Past the person's share, it replaces their own oldest idle one.
    fn make_room(&self, person: &PersonKey, nonce: u64) {
        let Ok(nonces) =
            self.nonces.get_or_insert_with(person, || Ok::<_, Infallible>(Arc::default()));
        let mut nonces = nonces.lock().unwrap_or_else(PoisonError::into_inner);
        let is_idle = |&nonce: &u64| {
            self.preferences.peek(&(person.clone(), nonce)).is_none_or(|its| its.is_closed())
        };
        if nonces.len() >= REMEMBERED_FOR_EACH_PERSON
            && let Some(oldest) = nonces.iter().position(is_idle)
        {
            self.preferences.remove(&(person.clone(), nonces.remove(oldest)));
        }
        nonces.push(nonce);
    }

    pub(crate) fn log_level(&self, person: &PersonKey, session: &ClientSession) -> Option<String> {
        self.preferences.get(&(person.clone(), session.nonce))?.borrow().log_level.clone()
    }
}
