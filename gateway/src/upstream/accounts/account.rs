//! One connected account, as one replica uses it.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use arc_swap::ArcSwapOption;
use identity::Caller;
use serde_json::Value;
use tokio::time::Instant;

use super::own_lists::OwnLists;
use crate::{
    connections::{OAuthServer, TokenSource},
    upstream::{
        Fault, connection::Connection, handshake::Connector, transport::http::HttpTransport,
    },
};

/// A connection, and what the server said about itself.
type Connected = (Arc<Connection>, Arc<Value>);

pub(super) struct Account {
    /// The stored connection's id.
    pub(super) id: String,
    pub(super) tokens: Arc<TokenSource>,
    pub(super) connector: Connector,
    pub(super) lists: OwnLists,
    pub(super) first_used: Instant,
    connected: ArcSwapOption<Connected>,
    /// Held during a handshake, so that calls which arrive together share one.
    connecting: tokio::sync::Mutex<()>,
    /// The tools that the server has refused for lack of a scope.
    lacking: Mutex<HashSet<String>>,
}

impl Account {
    pub(super) fn new(server: &Arc<OAuthServer>, id: &str, transport: &HttpTransport) -> Self {
        let tokens = Arc::new(TokenSource::Connection(Arc::clone(server), id.to_owned()));
        Self {
            id: id.to_owned(),
            connector: Connector::http(transport.with_oauth(Arc::clone(&tokens))),
            tokens,
            lists: OwnLists::new(&server.namespace, id),
            first_used: Instant::now(),
            connected: ArcSwapOption::empty(),
            connecting: tokio::sync::Mutex::default(),
            lacking: Mutex::default(),
        }
    }

    /// Returns its connection, after a handshake if it has none.
    pub(super) async fn connect(&self, caller: &Caller) -> Result<Connected, Fault> {
        let _turn = self.connecting.lock().await;
        if let Some(known) = self.connected.load_full().filter(|known| !known.0.has_ended()) {
            return Ok(Connected::clone(&known));
        }
        let connecting = Box::pin(self.connector.connect(caller, Arc::default()));
        let (connection, server_info) = connecting.await.map_err(Fault::in_handshake)?;
        let connected = (Arc::new(connection), Arc::new(server_info));
        self.connected.store(Some(connected.clone().into()));
        Ok(connected)
    }

    pub(super) fn uses_event_stream(&self) -> bool {
        self.connected.load().as_ref().is_some_and(|known| known.0.channel().is_some())
    }

    pub(super) fn forget_handshake(&self) {
        self.connected.store(None);
    }

    pub(super) fn note_lacking(&self, tool: &str) {
        self.lacking.lock().unwrap_or_else(PoisonError::into_inner).insert(tool.to_owned());
    }

    pub(super) fn lacks_scope_for(&self, tool: &str) -> bool {
        self.lacking.lock().unwrap_or_else(PoisonError::into_inner).contains(tool)
    }
}
