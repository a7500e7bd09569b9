//! One listener's subscriptions at the upstreams.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    task::Poll,
    time::Duration,
};

use futures::{StreamExt, stream::BoxStream};
use identity::Caller;
use serde_json::Value;
use tokio::time::Instant;
use wire::RawObject;

use crate::{snapshot::Snapshot, upstream::Upstream};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(2);

#[derive(Default)]
pub(super) struct UpstreamSubscriptions(BTreeMap<Arc<str>, UpstreamSubscription>);

struct UpstreamSubscription {
    /// The upstream that it was opened at, to notice when a reload replaces that.
    upstream: Weak<Upstream>,
    uris: Vec<String>,
    updates: Option<BoxStream<'static, RawObject>>,
    opened: Instant,
    /// The least time from one opening to the next. It grows while streams end early.
    pause: Duration,
}

impl UpstreamSubscriptions {
    /// Opens what is wanted and not open, and leaves the rest alone, so that no update is missed.
    pub(super) async fn follow(
        &mut self,
        snapshot: &Snapshot,
        caller: &Caller,
        wanted: BTreeMap<Arc<str>, Vec<String>>,
    ) {
        self.0.retain(|namespace, subscription| {
            let same_upstream =
                |now: &Arc<Upstream>| Arc::as_ptr(now) == subscription.upstream.as_ptr();
            wanted.get(namespace) == Some(&subscription.uris)
                && snapshot.upstream(namespace).is_some_and(same_upstream)
        });
        for (namespace, uris) in wanted {
            let Some(upstream) =
                snapshot.upstream(&namespace).filter(|upstream| supports_subscriptions(upstream))
            else {
                continue;
            };
            let pause = match self.0.get(&namespace) {
                Some(subscription)
                    if subscription.updates.is_some()
                        || subscription.opened.elapsed() < subscription.pause =>
                {
                    continue;
                }
                Some(subscription) if subscription.opened.elapsed() < LONGEST_PAUSE * 2 => {
                    (subscription.pause * 2).min(LONGEST_PAUSE)
                }
                _ => FIRST_PAUSE,
            };
            let updates = upstream.updates(caller, uris.clone()).await.ok();
            let upstream = Arc::downgrade(upstream);
            self.0.insert(
                namespace,
                UpstreamSubscription { upstream, uris, updates, opened: Instant::now(), pause },
            );
        }
    }

    /// The `params` of the next update from any upstream.
    pub(super) async fn next(&mut self) -> RawObject {
        std::future::poll_fn(|context| {
            for subscription in self.0.values_mut() {
                match subscription.updates.as_mut().map(|updates| updates.poll_next_unpin(context))
                {
                    Some(Poll::Ready(Some(update))) => return Poll::Ready(update),
                    Some(Poll::Ready(None)) => subscription.updates = None,
                    Some(Poll::Pending) | None => {}
                }
            }
            Poll::Pending
        })
        .await
    }
}

fn supports_subscriptions(upstream: &Upstream) -> bool {
    upstream.catalog().is_some_and(|catalog| {
        catalog.listing.capabilities.pointer("/resources/subscribe") == Some(&Value::Bool(true))
    })
}
