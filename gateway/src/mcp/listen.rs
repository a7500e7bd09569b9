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
    context::RequestContext,
    incoming::Envelope,
    route,
    upstream_subscriptions::UpstreamSubscriptions,
    view::{List, View},
};
use crate::{
    audit::Outcome,
    call::Refusal,
    protocol::{Era, Outbox, meta, notification},
    snapshot::Snapshot,
    state::{GatewayState, client_sessions::Preferences},
    upstream::OWN_LISTS_WAIT,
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

pub(super) async fn modern(mut ctx: RequestContext, envelope: Envelope) -> Response {
    let filter =
        envelope.params.get("notifications").and_then(|json| serde_json::from_str(json.get()).ok());
    let (Some(Value::Object(filter)), false) = (filter, ctx.accept == Accept::Json) else {
        let message =
            "Listening needs `notifications` as an object, and `Accept: text/event-stream`.";
        return ctx
            .refuse(
                Some(&envelope),
                RpcError::bad_request(RpcError::INVALID_PARAMS, message).into(),
            )
            .await;
    };
    if let Err(exceeded) = ctx.snapshot.rate_limits.admit_caller(&ctx.person) {
        return ctx.refuse(Some(&envelope), exceeded.into()).await;
    }
    ctx.audit_caller(Some(&envelope));
    ctx.view().await_catalogs().await;
    ctx.view().read_own_lists(OWN_LISTS_WAIT).await;

    let wanted =
        filter.get("resourceSubscriptions").and_then(Value::as_array).into_iter().flatten();
    let allowed = wanted
        .filter_map(Value::as_str)
        .take(MAX_SUBSCRIPTIONS)
        .filter(|uri| owner(ctx.view(), uri).is_some());
    let subscriptions: BTreeSet<_> = allowed.map(str::to_owned).collect();
    if !subscriptions.is_empty() {
        ctx.entry.end(Outcome::Ok, Some(&format!("subscribed to {subscriptions:?}")));
    }
    let preferences = watch::Sender::new(Preferences { subscriptions, ..Preferences::default() });
    let changes =
        CHANGES.iter().filter(|(name, ..)| filter.get(*name) == Some(&Value::Bool(true))).collect();
    open(ctx, changes, preferences).await
}

pub(super) async fn legacy(ctx: RequestContext) -> Response {
    ctx.view().await_catalogs().await;
    let preferences = ctx.preferences().unwrap_or_default();
    open(ctx, CHANGES.iter().collect(), preferences).await
}

pub(super) async fn subscribe(
    ctx: &mut RequestContext,
    envelope: &Envelope,
) -> Result<Response, Refusal> {
    ctx.snapshot.rate_limits.admit_caller(&ctx.person)?;
    let uri = route::text(&envelope.params, "uri")?;
    route::resource_owner(ctx, &uri).await?;
    // Without a session there is no stream to send updates on, which is no error.
    if let Some(preferences) = ctx.preferences() {
        if preferences.borrow().subscriptions.len() >= MAX_SUBSCRIPTIONS
            || uri.len() > MAX_URI_BYTES
        {
            return Err(Refusal::invalid_params(format!(
                "The limit is {MAX_SUBSCRIPTIONS} subscriptions, with URIs of up to {MAX_URI_BYTES} bytes."
            )));
        }
        preferences.send_if_modified(|preferences| preferences.subscriptions.insert(uri));
    }
    ctx.audit_caller(Some(envelope));
    ctx.entry.end(Outcome::Ok, None);
    Ok(ctx.answer(RawObject::default()).await)
}

pub(super) async fn unsubscribe(
    ctx: &RequestContext,
    params: &RawObject,
) -> Result<Response, Refusal> {
    let uri = route::text(params, "uri")?;
    if let Some(preferences) = ctx.preferences() {
        preferences.send_if_modified(|preferences| preferences.subscriptions.remove(&*uri));
    }
    Ok(ctx.answer(RawObject::default()).await)
}

type Change = (&'static str, &'static str, &'static [List]);

async fn open(
    ctx: RequestContext,
    changes: Vec<&'static Change>,
    preferences: watch::Sender<Preferences>,
) -> Response {
    let limit = ctx.snapshot.config.limits.listening_streams.get();
    let each = STREAMS_FOR_EACH_PERSON.min(limit.div_ceil(2));
    let permit = match ctx.gateway.listeners.try_acquire(ctx.person.clone(), limit, each) {
        Ok(permit) => permit,
        Err(limit) => {
            let message =
                format!("The limit of {limit} listening streams is reached. Try again later.");
            let error = RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message);
            return ctx.refuse(None, Refusal::Protocol(Outcome::Overloaded, error)).await;
        }
    };

    let budget = ctx.reply_budget();
    let RequestContext { gateway, caller, endpoint_name, headers, era, id, .. } = ctx;
    let subscription = (era == Era::Modern).then_some(id);
    let listener =
        Listener { gateway, caller, endpoint_name, headers, subscription, changes, preferences };
    wire::stream_events(budget.count(Outbox::stream(|outbox| async move {
        listener.run(outbox).await;
        drop(permit);
    })))
}

/// One open stream of notifications.
struct Listener {
    gateway: Arc<GatewayState>,
    caller: Caller,
    endpoint_name: Option<String>,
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
        let mut upstream_subscriptions = UpstreamSubscriptions::default();
        self.update_subscriptions(&mut upstream_subscriptions).await;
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
                _ = preferences.changed() => self.update_subscriptions(&mut upstream_subscriptions).await,
                update = upstream_subscriptions.next() => {
                    if self.may_read(&update) {
                        self.notify(&mut outbox, "notifications/resources/updated", update).await;
                    }
                }
                _ = tick.tick() => {
                    // A stream must not outlive its token, or a change in what the token grants.
                    let caller = self.gateway.authenticate(&self.gateway.snapshot(), &self.headers).await;
                    if caller.as_ref() != Ok(&self.caller) {
                        break;
                    }
                    self.update_subscriptions(&mut upstream_subscriptions).await;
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

    fn view<'a>(&'a self, snapshot: &'a Snapshot) -> View<'a> {
        View {
            snapshot,
            caller: &self.caller,
            endpoint: snapshot.endpoint(self.endpoint_name.as_deref()),
        }
    }

    /// A hash of each watched list as this caller sees it, so that a change which they cannot see
    /// tells them nothing.
    fn fingerprints(&self) -> Vec<u64> {
        let snapshot = self.gateway.snapshot();
        let (view, catalogs) = (self.view(&snapshot), self.view(&snapshot).catalogs());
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
        update
            .text("uri")
            .is_some_and(|uri| owner(self.view(&self.gateway.snapshot()), &uri).is_some())
    }

    async fn update_subscriptions(&self, upstream_subscriptions: &mut UpstreamSubscriptions) {
        let snapshot = self.gateway.snapshot();
        let mut wanted: BTreeMap<Arc<str>, Vec<String>> = BTreeMap::new();
        for uri in self.subscriptions() {
            if let Some(namespace) = owner(self.view(&snapshot), &uri) {
                wanted.entry(namespace).or_default().push(uri);
            }
        }
        upstream_subscriptions.follow(&snapshot, &self.caller, wanted).await;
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
    view.lists_resource(namespace, uri).then(|| Arc::clone(namespace))
}
