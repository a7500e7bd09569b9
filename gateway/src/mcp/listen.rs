//! Long streams of list changes and resource updates: the modern `subscriptions/listen`, and the
//! legacy GET with `resources/subscribe`.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use axum::{
    http::{HeaderMap, StatusCode},
    response::Response,
};
use identity::Caller;
use serde_json::{Value, json};
use tokio::sync::watch;
use wire::{Accept, Message, RawJson, RawObject, RpcError, raw};

use super::{
    endpoint::Visit,
    feeds::Feeds,
    incoming::Envelope,
    route,
    view::{List, View, resource},
};
use crate::{
    audit::Outcome,
    call::Refusal,
    protocol::{Era, Outbox, meta, notification},
    snapshot::Live,
    state::{GatewayState, client_sessions::Preferences},
};

const MAX_SUBSCRIPTIONS: usize = 100;
const STREAMS_FOR_EACH_PERSON: usize = 64;
const MAX_URI_BYTES: usize = 2048;
/// How often an open stream checks its token, and reopens what its upstreams have closed.
const TICK: Duration = Duration::from_secs(2);

/// Each kind of list change: its name in a filter, its notification, and the lists that it covers.
const CHANGES: [(&str, &str, &[List]); 3] = [
    ("toolsListChanged", "notifications/tools/list_changed", &[List::Tools]),
    ("promptsListChanged", "notifications/prompts/list_changed", &[List::Prompts]),
    (
        "resourcesListChanged",
        "notifications/resources/list_changed",
        &[List::Resources, List::Templates],
    ),
];

pub(super) async fn modern(mut visit: Visit, envelope: Envelope) -> Response {
    let filter =
        envelope.params.get("notifications").and_then(|json| serde_json::from_str(json.get()).ok());
    let (Some(Value::Object(filter)), false) = (filter, visit.accept == Accept::Json) else {
        let message =
            "Listening needs `notifications` as an object, and `Accept: text/event-stream`.";
        return visit
            .refuse(
                Some(&envelope),
                RpcError::bad_request(RpcError::INVALID_PARAMS, message).into(),
            )
            .await;
    };
    if let Err(too_fast) = visit.live.rate_limits.admit_caller(&visit.person) {
        return visit.refuse(Some(&envelope), too_fast.into()).await;
    }
    visit.sign(Some(&envelope));
    visit.view().settle().await;

    let wanted =
        filter.get("resourceSubscriptions").and_then(Value::as_array).into_iter().flatten();
    let allowed = wanted
        .filter_map(Value::as_str)
        .take(MAX_SUBSCRIPTIONS)
        .filter(|uri| owner(visit.view(), uri).is_some());
    let subscriptions: BTreeSet<_> = allowed.map(str::to_owned).collect();
    if !subscriptions.is_empty() {
        visit.entry.end(Outcome::Ok, Some(&format!("subscribed to {subscriptions:?}")));
    }
    let preferences = watch::Sender::new(Preferences { subscriptions, ..Preferences::default() });
    let changes =
        CHANGES.iter().filter(|(name, ..)| filter.get(*name) == Some(&Value::Bool(true))).collect();
    open(visit, changes, preferences).await
}

pub(super) async fn legacy(visit: Visit) -> Response {
    visit.view().settle().await;
    let preferences = visit.preferences().unwrap_or_default();
    open(visit, CHANGES.iter().collect(), preferences).await
}

pub(super) async fn subscribe(visit: &mut Visit, envelope: &Envelope) -> Result<Response, Refusal> {
    visit.live.rate_limits.admit_caller(&visit.person)?;
    route::resource_owner(visit, &envelope.params).await?;
    let uri = envelope.params.text("uri").unwrap_or_default().into_owned();
    // Without a session there is no stream to send updates on, which is no error.
    if let Some(preferences) = visit.preferences() {
        if preferences.borrow().subscriptions.len() >= MAX_SUBSCRIPTIONS
            || uri.len() > MAX_URI_BYTES
        {
            return Err(Refusal::invalid_params(format!(
                "The limit is {MAX_SUBSCRIPTIONS} subscriptions, with URIs of up to {MAX_URI_BYTES} bytes."
            )));
        }
        preferences.send_if_modified(|preferences| preferences.subscriptions.insert(uri));
    }
    visit.sign(Some(envelope));
    visit.entry.end(Outcome::Ok, None);
    Ok(visit.answer(RawObject::default()).await)
}

pub(super) async fn unsubscribe(visit: &Visit, params: &RawObject) -> Result<Response, Refusal> {
    let uri =
        params.text("uri").ok_or_else(|| Refusal::invalid_params("`uri` must be a string."))?;
    if let Some(preferences) = visit.preferences() {
        preferences.send_if_modified(|preferences| preferences.subscriptions.remove(&*uri));
    }
    Ok(visit.answer(RawObject::default()).await)
}

type Change = (&'static str, &'static str, &'static [List]);

async fn open(
    visit: Visit,
    changes: Vec<&'static Change>,
    preferences: watch::Sender<Preferences>,
) -> Response {
    let limit = visit.live.config.limits.listening_streams.get();
    let each = STREAMS_FOR_EACH_PERSON.min(limit.div_ceil(2));
    let seat = match visit.gateway.listeners.take(visit.person.clone(), limit, each) {
        Ok(seat) => seat,
        Err(limit) => {
            let message =
                format!("The limit of {limit} listening streams is reached. Try again later.");
            let error = RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message);
            return visit.refuse(None, Refusal::Protocol(Outcome::Overloaded, error)).await;
        }
    };

    let budget = visit.reply_budget();
    let Visit { gateway, caller, only, headers, era, id, .. } = visit;
    let subscription = (era == Era::Modern).then_some(id);
    let listener = Listener { gateway, caller, only, headers, subscription, changes, preferences };
    wire::stream_events(budget.count(Outbox::stream(|outbox| async move {
        listener.run(outbox).await;
        drop(seat);
    })))
}

struct Listener {
    gateway: Arc<GatewayState>,
    caller: Caller,
    only: Option<String>,
    headers: HeaderMap,
    /// The id of a modern request, which each of its notifications carries.
    subscription: Option<RawJson>,
    changes: Vec<&'static Change>,
    preferences: watch::Sender<Preferences>,
}

impl Listener {
    async fn run(&self, mut outbox: Outbox) {
        let (mut changed, mut preferences) =
            (self.gateway.backends.upstreams.changes.subscribe(), self.preferences.subscribe());
        let mut seen = self.fingerprints();
        let mut feeds = Feeds::default();
        self.update_feeds(&mut feeds).await;
        if self.subscription.is_some() {
            self.notify(&mut outbox, "notifications/subscriptions/acknowledged", self.accepted())
                .await;
        }

        let mut tick = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
        loop {
            tokio::select! {
                () = self.gateway.closing.cancelled() => break,
                _ = changed.changed() => {
                    let before = std::mem::replace(&mut seen, self.fingerprints());
                    for ((_, method, _), _) in self.changes.iter().zip(before.iter().zip(&seen)).filter(|(_, (a, b))| a != b) {
                        self.notify(&mut outbox, method, RawObject::default()).await;
                    }
                }
                _ = preferences.changed() => self.update_feeds(&mut feeds).await,
                update = feeds.next() => {
                    if self.may_read(&update) {
                        self.notify(&mut outbox, "notifications/resources/updated", update).await;
                    }
                }
                _ = tick.tick() => {
                    // A stream must not outlive its token, or a change in what the token grants.
                    let caller = self.gateway.authenticate(&self.gateway.live(), &self.headers).await;
                    if caller.as_ref() != Ok(&self.caller) {
                        break;
                    }
                    self.update_feeds(&mut feeds).await;
                }
            }
        }

        if let Some(id) = &self.subscription {
            let meta = RawObject::from([(meta::SUBSCRIPTION, id.clone())]);
            let result =
                RawObject::from([("resultType", raw("complete")), ("_meta", meta.to_json())]);
            outbox.send(Message::Answer(StatusCode::OK, wire::result_body(id, &result))).await;
        }
    }

    fn view<'a>(&'a self, live: &'a Live) -> View<'a> {
        View { live, caller: &self.caller, only: self.only.as_deref() }
    }

    /// Of what this caller is shown, so that a change which they cannot see tells them nothing.
    fn fingerprints(&self) -> Vec<u64> {
        let live = self.gateway.live();
        let (view, catalogs) = (self.view(&live), self.view(&live).catalogs());
        let fingerprint = |lists: &[List]| {
            let mut hasher = DefaultHasher::new();
            let entries = lists.iter().flat_map(|&list| view.list(list, &catalogs));
            entries.for_each(|(_, json)| json.get().hash(&mut hasher));
            hasher.finish()
        };
        self.changes.iter().map(|(_, _, lists)| fingerprint(lists)).collect()
    }

    fn subscriptions(&self) -> BTreeSet<String> {
        self.preferences.borrow().subscriptions.clone()
    }

    fn accepted(&self) -> RawObject {
        let uris = Some(self.subscriptions()).filter(|uris| !uris.is_empty());
        let changes = self.changes.iter().map(|(name, ..)| (*name, json!(true)));
        let accepted: Value =
            changes.chain(uris.map(|uris| ("resourceSubscriptions", json!(uris)))).collect();
        let mut params = RawObject::default();
        params.set("notifications", raw(&accepted));
        params
    }

    fn may_read(&self, update: &RawObject) -> bool {
        update.text("uri").is_some_and(|uri| owner(self.view(&self.gateway.live()), &uri).is_some())
    }

    async fn update_feeds(&self, feeds: &mut Feeds) {
        let live = self.gateway.live();
        let mut wanted: BTreeMap<Arc<str>, Vec<String>> = BTreeMap::new();
        for uri in self.subscriptions() {
            if let Some(namespace) = owner(self.view(&live), &uri) {
                wanted.entry(namespace).or_default().push(uri);
            }
        }
        feeds.follow(&live, &self.caller, wanted).await;
    }

    async fn notify(&self, outbox: &mut Outbox, method: &str, mut params: RawObject) {
        let mut meta = params.take_object("_meta").unwrap_or_default();
        meta.remove(meta::SUBSCRIPTION);
        if let Some(id) = &self.subscription {
            meta.set(meta::SUBSCRIPTION, id.clone());
        }
        if !meta.is_empty() {
            params.set("_meta", meta.to_json());
        }
        outbox.send(Message::Notification(notification(method, &params))).await;
    }
}

/// The namespace that serves `uri`, if the caller may read it.
fn owner(view: View, uri: &str) -> Option<Arc<str>> {
    let namespace = &view.owner_of(uri, Era::Modern).ok()?.namespace;
    view.live.policy.lists(view.caller, resource(namespace, uri)).then(|| Arc::clone(namespace))
}
