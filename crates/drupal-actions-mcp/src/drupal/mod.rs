//! Everything that speaks to Drupal.
//!
//! Every URL is built from the base URL, and none is taken from a reply, so the key stays at the site.

mod error;
mod events;
mod fields;
mod formats;
mod nodes;
mod terms;
mod users;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub(crate) use error::DrupalError;
use reqwest::{
    Method, RequestBuilder,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use serde_json::Value;
pub(crate) use terms::Group;
pub(crate) use users::User;

use crate::{
    config::Config,
    content::item::{Changes, Item, Kind, Reference},
    plan::impact::Impact,
    schedule::Schedule,
};

const JSON_API: &str = "application/vnd.api+json";
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Drupal saves each occurrence of an event by itself.
const WRITE_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_REPLY_BYTES: usize = 16 << 20;
/// The most that JSON:API gives at once.
const PAGE: usize = 50;

type Query<'a> = [(&'a str, &'a str)];

pub(crate) struct Drupal {
    pub(crate) config: Config,
    http: reqwest::Client,
    tags: Mutex<Option<(Instant, Arc<[Reference]>)>>,
}

/// The site, as one user. It is made for each call, so no request can carry another's name.
pub(crate) struct Acting<'a> {
    pub(crate) drupal: &'a Drupal,
    pub(crate) user: User,
    name: HeaderValue,
}

/// What to save. Whatever it leaves out stays as it is.
pub(crate) struct Write<'a> {
    pub(crate) uuid: &'a str,
    /// `None` for a new item.
    pub(crate) before: Option<&'a Item>,
    pub(crate) changes: &'a Changes,
    pub(crate) schedule: Option<&'a Schedule>,
    pub(crate) state: &'a str,
}

/// Some of a user's items, each with its place in the site's list, and where that list goes on.
pub(crate) type Batch = (Vec<(usize, Item)>, Option<usize>);

impl Drupal {
    pub(crate) fn new(config: Config) -> anyhow::Result<Self> {
        Ok(Self {
            http: service::http_client(&config.base_url.parse()?).build()?,
            config,
            tags: Mutex::default(),
        })
    }

    fn request(&self, method: Method, path: &str, query: &Query) -> RequestBuilder {
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let url = format!(
            "{}{path}{}{query}",
            self.config.base_url,
            if query.is_empty() { "" } else { "?" }
        );
        let media_type = if path.starts_with("/jsonapi") { JSON_API } else { "application/json" };
        let is_read = method == Method::GET;
        let request = self
            .http
            .request(method, url)
            .header("api-key", self.config.key.clone())
            .header(ACCEPT, media_type);
        let request = request.header(wire::REQUEST_ID_HEADER, wire::new_request_id());
        if is_read {
            request.timeout(READ_TIMEOUT)
        } else {
            request.timeout(WRITE_TIMEOUT).header(CONTENT_TYPE, media_type)
        }
    }
}

/// The reply's JSON, which is null for a 204.
async fn send(request: RequestBuilder) -> Result<Value, DrupalError> {
    let response = request.send().await.map_err(DrupalError::unanswered)?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = service::read_json(response, MAX_REPLY_BYTES).await.map_err(|error| {
        if status.is_client_error() {
            DrupalError::Rejected(status.as_u16())
        } else {
            DrupalError::Unanswered(service::root_cause(&error))
        }
    })?;
    match serde_json::from_slice::<Value>(&body) {
        Ok(json @ Value::Object(_)) if status.is_success() => Ok(json),
        _ if status == reqwest::StatusCode::NO_CONTENT => Ok(Value::Null),
        json => Err(DrupalError::of(status, &headers, &json.unwrap_or_default())),
    }
}

impl Acting<'_> {
    fn request(&self, method: Method, path: &str, query: &Query) -> RequestBuilder {
        self.drupal.request(method, path, query).header("x-acting-user", self.name.clone())
    }

    async fn get(&self, path: &str, query: &Query<'_>) -> Result<Value, DrupalError> {
        send(self.request(Method::GET, path, query)).await
    }

    /// `None` if there is none of this kind that the user can see.
    pub(crate) async fn read(&self, kind: Kind, uuid: &str) -> Result<Option<Item>, DrupalError> {
        match self.fetch(kind, uuid).await {
            Err(DrupalError::NotFound | DrupalError::Forbidden) => Ok(None),
            found => found,
        }
    }

    /// A refusal to show it proves nothing.
    pub(crate) async fn is_gone(&self, kind: Kind, uuid: &str) -> Result<bool, DrupalError> {
        match self.fetch(kind, uuid).await {
            Err(DrupalError::NotFound) => Ok(true),
            found => found.map(|_| false),
        }
    }

    async fn fetch(&self, kind: Kind, uuid: &str) -> Result<Option<Item>, DrupalError> {
        match kind {
            Kind::Announcement => self.read_node(uuid).await,
            Kind::Event => self.read_event(uuid).await.map(Some),
        }
    }

    /// Newest first. A batch may be empty although the list goes on.
    pub(crate) async fn list(&self, kind: Kind, offset: usize) -> Result<Batch, DrupalError> {
        match kind {
            Kind::Announcement => self.list_nodes(offset).await,
            Kind::Event => self.list_events(offset).await,
        }
    }

    pub(crate) async fn save(&self, kind: Kind, write: &Write<'_>) -> Result<Item, DrupalError> {
        match kind {
            Kind::Announcement => self.save_node(write).await,
            Kind::Event => self.save_event(write).await,
        }
    }

    /// `confirmed` is what the person agreed to lose with an event.
    pub(crate) async fn delete(
        &self,
        item: &Item,
        confirmed: Option<&Impact>,
    ) -> Result<(), DrupalError> {
        let request = match item.kind {
            Kind::Announcement => self.node_request(Method::DELETE, item),
            Kind::Event => {
                let mut query = vec![("revision", &*item.revision)];
                query.extend(
                    confirmed.and_then(|impact| Some(("losses", impact.token.as_deref()?))),
                );
                self.request(Method::DELETE, &self.event_path(&item.uuid)?, &query)
            }
        };
        send(request).await.map(drop)
    }
}

fn text_at<'a>(json: &'a Value, path: &str) -> Option<&'a str> {
    json.pointer(path)?.as_str()
}

fn list_at<'a>(json: &'a Value, path: &str) -> &'a [Value] {
    match json.pointer(path) {
        Some(Value::Array(list)) => list,
        None | Some(Value::Null) => &[],
        Some(one) => std::slice::from_ref(one),
    }
}

fn has_next_page(page: &Value) -> bool {
    page.pointer("/links/next").is_some()
}
