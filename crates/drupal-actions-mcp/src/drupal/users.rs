//! Who Drupal takes us, and the acting user, to be.

use reqwest::{Method, header::HeaderValue};
use serde::Deserialize;

use super::{Acting, Drupal, DrupalError, list_at, send, text_at};
use crate::content::item::Reference;

const API_VERSION: u32 = 2;

#[derive(Default, Deserialize)]
pub(crate) struct User {
    pub(crate) uuid: String,
    pub(super) uid: u64,
    /// By Drupal's word. Without our module there is none, and nobody is an admin.
    pub(crate) admin: bool,
    /// Of the modules' API. Their first release sends none.
    #[serde(default)]
    api_version: u32,
    #[serde(skip)]
    pub(super) lacks_module: bool,
}

impl User {
    /// Whether the site can describe its text format, and keeps occurrences that do not change.
    pub(crate) fn has_current_modules(&self) -> bool {
        self.api_version >= API_VERSION
    }
}

#[derive(Deserialize)]
pub(crate) struct Status {
    pub(crate) read_only: bool,
    pub(crate) missing_permissions: Vec<String>,
    pub(crate) bundles: Vec<String>,
    pub(crate) events: bool,
    #[serde(default)]
    api_version: u32,
}

impl Status {
    pub(crate) fn has_current_modules(&self) -> bool {
        self.api_version >= API_VERSION
    }
}

impl Drupal {
    /// Asked anew on each call, so that a block or a lost role counts at once.
    pub(crate) async fn act_as(&self, name: &str) -> Result<Acting<'_>, DrupalError> {
        let unknown = || DrupalError::UnknownUser(format!("{name:.100}"));
        let mut acting = Acting {
            drupal: self,
            user: User::default(),
            name: HeaderValue::from_bytes(name.as_bytes()).map_err(|_| unknown())?,
        };
        acting.user = match acting.get("/api/mcp/acting-user", &[]).await {
            Ok(user) => serde_json::from_value(user)
                .map_err(|_| DrupalError::Unanswered("its reply names no user".into()))?,
            Err(DrupalError::UnknownUser(_)) => return Err(unknown()),
            Err(DrupalError::Missing(_) | DrupalError::NotFound) => {
                let Some(found) = acting.find_user(name).await? else {
                    // A wrong key is never a 401 here: it just finds nothing.
                    is_signed_in(&acting.get("/jsonapi", &[]).await?)?;
                    return Err(DrupalError::UnseenUser(format!("{name:.100}")));
                };
                User { uuid: found.uuid, lacks_module: true, ..User::default() }
            }
            Err(other) => return Err(other),
        };
        Ok(acting)
    }

    pub(crate) async fn check_key(&self) -> anyhow::Result<()> {
        match send(self.request(Method::GET, "/jsonapi", &[])).await {
            Err(DrupalError::Missing(_)) => {
                anyhow::bail!("the module JSON:API is missing, or `DRUPAL_BASE_URL` is wrong")
            }
            index => Ok(is_signed_in(&index?)?),
        }
    }

    /// Whether Drupal knows the collection at `path`, and `field` in it.
    pub(crate) async fn has_field(&self, path: &str, field: &str) -> Result<bool, DrupalError> {
        // A filter is checked against the type, even when nothing is stored.
        let query = [(&*format!("filter[{field}]"), "0"), ("page[limit]", "1")];
        match send(self.request(Method::GET, path, &query)).await {
            Err(DrupalError::Invalid(why)) => Ok(!why.contains("does not exist")),
            Err(DrupalError::Missing(_) | DrupalError::NotFound) => Ok(false),
            Err(DrupalError::Forbidden) => Ok(true),
            page => page.map(|_| true),
        }
    }

    /// `None` without our module.
    pub(crate) async fn status(&self) -> anyhow::Result<Option<Status>> {
        match send(self.request(Method::GET, "/api/mcp/status", &[])).await {
            Err(DrupalError::Missing(_) | DrupalError::NotFound) => Ok(None),
            Err(DrupalError::Forbidden) => anyhow::bail!(
                "the service account's role is missing a permission; grant it: act for other users"
            ),
            status => Ok(Some(serde_json::from_value(status?)?)),
        }
    }
}

impl Acting<'_> {
    /// Asks for the name alone, since a whole user can hold a key.
    pub(crate) async fn find_user(&self, name: &str) -> Result<Option<Reference>, DrupalError> {
        let page = self
            .get(
                "/jsonapi/user/user",
                &[("filter[name]", name), ("fields[user--user]", "display_name")],
            )
            .await?;
        let [only] = list_at(&page, "/data") else { return Ok(None) };
        let shown = text_at(only, "/attributes/display_name").unwrap_or(name);
        Ok(text_at(only, "/id").map(|uuid| Reference { uuid: uuid.into(), name: shown.into() }))
    }
}

fn is_signed_in(index: &serde_json::Value) -> Result<(), DrupalError> {
    text_at(index, "/meta/links/me/meta/id").map(drop).ok_or(DrupalError::WrongKey)
}
