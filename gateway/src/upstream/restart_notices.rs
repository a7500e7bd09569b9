//! Telling a person when the state that a server kept for them has started again.

use quick_cache::sync::Cache;
use wire::{RawObject, raw};

use super::{Answer, Request, legacy::sessions::ClientKind};
use crate::protocol::append_text;

const REMEMBERED: usize = 100_000;

/// The session or process in which each person last called each server's tools. It outlives
/// reloads, which also replace them.
pub(crate) struct RestartNotices(Cache<blake3::Hash, u64>);

/// A session or a process.
pub(super) struct Instance {
    /// Its serial number, higher than every earlier one's.
    pub(super) number: u64,
    /// The kind of client. A person has one session for each.
    pub(super) client_kind: ClientKind,
}

impl Default for RestartNotices {
    fn default() -> Self {
        Self(Cache::new(REMEMBERED))
    }
}

impl RestartNotices {
    /// Notes a call as sent, since it may leave state behind even if no answer comes.
    pub(super) fn note_call(&self, namespace: &str, request: &Request, instance: &Instance) {
        let key = key(namespace, request, instance);
        if self.0.get(&key).is_none() {
            self.0.insert(key, instance.number);
        }
    }

    /// Adds a notice to the person's first result from a new instance.
    pub(super) fn annotate(
        &self,
        namespace: &str,
        request: &Request,
        instance: &Instance,
        answer: &mut Answer,
    ) {
        let key = key(namespace, request, instance);
        let has_restarted = self.0.get(&key).is_some_and(|known| known < instance.number);
        if has_restarted
            && !answer.needs_input()
            && let Ok(result) = &mut answer.body
        {
            add_notice(namespace, result);
            self.0.insert(key, instance.number);
        }
    }
}

fn key(namespace: &str, request: &Request, instance: &Instance) -> blake3::Hash {
    let parts = (namespace, &request.caller.realm, &request.caller.subject, instance.client_kind);
    blake3::hash(raw(&parts).get().as_bytes())
}

fn add_notice(namespace: &str, result: &mut RawObject) {
    let text = format!(
        "Note from the gateway: the `{namespace}` server's state started again before this call. \
         What earlier calls left only in its memory, such as a cart or an open page, is gone."
    );
    append_text(result, &text);
    result.set_meta(wire::STATE_META, raw("restarted"));
}
