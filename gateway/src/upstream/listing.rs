//! What an upstream offers, as it says it: fetched, and kept in the database.

use std::time::Duration;

use futures::future::join_all;
use identity::Caller;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Database, Row, Sql};
use wire::{RawJson, RpcError, raw};

use super::{Fault, Request, connection::Connection, supervisor::within};
use crate::protocol::Era;

/// Stops a server whose cursors never end.
const MAX_PAGES: usize = 1000;
const MAX_BYTES: usize = 64 << 20;
const MAX_VALUES: usize = 500_000;

/// This is a stored format: a new field needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) capabilities: Value,
    pub(crate) instructions: Option<String>,
    pub(crate) tools: Vec<RawJson>,
    pub(crate) prompts: Vec<RawJson>,
    pub(crate) resources: Vec<RawJson>,
    pub(crate) templates: Vec<RawJson>,
}

impl Listing {
    /// Reads the tools, and keeps the other lists of `previous`. `greeting` is from the handshake;
    /// a modern server is asked again, as it may have restarted.
    pub(super) async fn fetch_tools(
        connection: &Connection,
        caller: &Caller,
        greeting: &Value,
        previous: Self,
    ) -> Result<Self, Fault> {
        let fresh = match connection.era() {
            Era::Modern => connection.discover(caller).await?,
            Era::Legacy => None,
        };
        let greeting = fresh.as_ref().unwrap_or(greeting);
        Ok(Self {
            capabilities: greeting.get("capabilities").cloned().unwrap_or_default(),
            instructions: greeting.get("instructions").and_then(Value::as_str).map(Into::into),
            tools: every_page(connection, caller, "tools/list", "tools").await?,
            ..previous
        })
    }

    /// Reads the other lists. One that fails stays as it was, since the server's tools still work.
    pub(super) async fn fetch_rest(
        &mut self,
        connection: &Connection,
        caller: &Caller,
        limit: Duration,
    ) -> Vec<Fault> {
        let lists = [
            (&mut self.prompts, "prompts", "prompts/list", "prompts"),
            (&mut self.resources, "resources", "resources/list", "resources"),
            (&mut self.templates, "resources", "resources/templates/list", "resourceTemplates"),
        ];
        let fetches = lists.map(async |(list, capability, method, key)| {
            *list = match self.capabilities.get(capability) {
                Some(_) => within(limit, every_page(connection, caller, method, key)).await?,
                None => Vec::new(),
            };
            Ok(())
        });
        join_all(fetches).await.into_iter().filter_map(Result::err).collect()
    }

    pub(super) async fn load(
        database: &Database,
        namespace: &str,
        target: &str,
    ) -> store::Result<Option<Self>> {
        let select = Sql::new("SELECT listing FROM catalogs WHERE namespace = ? AND target = ?");
        let Some(row) = database.read(select.bind(namespace).bind(target)).await?.pop() else {
            return Ok(None);
        };
        Ok(serde_json::from_str(&row.try_get::<String, _>("listing")?).ok())
    }

    pub(super) async fn save(
        &self,
        database: &Database,
        namespace: &str,
        target: &str,
    ) -> store::Result<()> {
        let listing = raw(self);
        let row = [
            ("namespace", namespace.into()),
            ("target", target.into()),
            ("listing", listing.get().into()),
        ];
        let replace = "ON CONFLICT (namespace) DO UPDATE SET target = excluded.target, listing = excluded.listing";
        database.write(Sql::insert("catalogs", row).push(replace)).await.map(drop)
    }
}

async fn every_page(
    connection: &Connection,
    caller: &Caller,
    method: &'static str,
    key: &str,
) -> Result<Vec<RawJson>, Fault> {
    let (mut entries, mut bytes, mut values, mut params) = (Vec::new(), 0, 0, json!({}));
    for _ in 0..MAX_PAGES {
        let answer = connection.ask(&Request::new(caller, method, &params)).await?;
        if answer.error_code() == Some(RpcError::METHOD_NOT_FOUND) {
            return Ok(entries);
        }
        if answer.status.is_client_error() {
            return Err(Fault::Rejected(answer.status));
        }
        let page = (answer.body).map_err(|error| {
            Fault::Unavailable(format!("`{method}` failed: {:.200}", error.to_json().get()))
        })?;
        let list = page.get(key).map_or("", RawJson::get);
        values += wire::count_values(list.as_bytes());
        if values > MAX_VALUES {
            let cause = format!("`{method}` has more than the limit of {MAX_VALUES} values");
            return Err(Fault::Unavailable(cause));
        }
        let found: Result<Vec<RawJson>, _> = serde_json::from_str(list);
        entries.extend(found.map_err(|_| Fault::Unavailable(format!("`{method}` gave no list")))?);
        bytes += list.len();
        if bytes > MAX_BYTES {
            return Err(Fault::TooLarge(MAX_BYTES));
        }
        // An empty cursor is a valid one, but some servers end with it and would start over.
        match page.text("nextCursor") {
            Some(cursor) if !cursor.is_empty() => params = json!({ "cursor": cursor }),
            _ => return Ok(entries),
        }
    }
    Err(Fault::Unavailable(format!("`{method}` has more than {MAX_PAGES} pages")))
}
