//! The state that the tools share, and the person that a call acts for.

use approval::Ledger;
use identity::Caller;
use serde_json::Value;
use store::{Database, Location};

use crate::{
    config::{CLAIM_SETTING, Config},
    content::item::{Item, Kind},
    data::DATA,
    drupal::{Acting, Drupal, DrupalError},
};

pub(crate) struct Editor {
    pub(crate) drupal: Drupal,
    pub(crate) database: Database,
    pub(crate) confirmations: Ledger,
}

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The text says what the caller should do instead.
    #[error("{0}")]
    Refused(String),
    /// A write may have happened. The text says how to find out.
    #[error("{0}")]
    OutcomeUnknown(String),
    /// A write happened, and was taken back.
    #[error("{0}")]
    Undone(String),
    #[error(transparent)]
    Drupal(#[from] DrupalError),
    #[error(transparent)]
    Database(#[from] store::Error),
}

pub(crate) fn refuse<T>(advice: impl Into<String>) -> Result<T, Error> {
    Err(Error::Refused(advice.into()))
}

impl Editor {
    pub(crate) async fn open(config: Config, location: &Location) -> anyhow::Result<Self> {
        let database = DATA.open(location).await?;
        Ok(Self {
            drupal: Drupal::new(config)?,
            confirmations: Ledger::new(database.clone(), "confirmations"),
            database,
        })
    }

    /// The name by which Drupal knows `caller`.
    pub(crate) fn user_name(&self, caller: &Caller) -> Result<String, Error> {
        let Config { realm, claim, .. } = &self.drupal.config;
        if caller.realm != *realm {
            return refuse(format!(
                "Only people who sign in at `{realm}` have accounts on this site, and you came from `{}`. Sign in there; \
                 the operator sets this with `DRUPAL_REALM`.",
                caller.realm
            ));
        }
        let name = match (&**claim, caller.ext.get(claim)) {
            ("sub", _) => Some(caller.subject.clone()),
            (_, Some(Value::String(name))) => Some(name.clone()),
            (_, Some(Value::Number(number))) => Some(number.to_string()),
            ("email", None) => caller.email.clone(),
            _ => None,
        };
        // HTTP would trim the spaces, and so turn one person's name into another's.
        name.filter(|name| !name.is_empty() && name.trim() == name && !name.contains(char::is_control)).ok_or_else(|| {
            Error::Refused(format!(
                "Your token has no usable claim `{claim}`, so it is not known who you are in Drupal, and nothing was sent. \
                 The operator should check `{CLAIM_SETTING}`, and list that claim in `forward_claims`."
            ))
        })
    }
}

impl Acting<'_> {
    /// An item that this user may manage. Drupal may not check that, so we do.
    pub(crate) async fn own_item(&self, kind: Kind, uuid: &str) -> Result<Item, Error> {
        let item = self.read(kind, uuid).await?;
        item.filter(|item| self.user.admin || item.owner == self.user.uuid).ok_or_else(|| {
            Error::Refused(format!(
                "You have no {kind} with that uuid: there is none, or it is someone else's. Only its owner or a site admin \
                 can manage one. Find yours with get_my_announcements or get_my_events."
            ))
        })
    }
}

/// A uuid as Drupal stores it. Nothing else may become part of a path.
pub(crate) fn read_uuid(text: &str) -> Result<String, Error> {
    let advice = "`uuid` is not a uuid. Take it from get_my_announcements or get_my_events.";
    uuid::Uuid::try_parse(text.trim()).map(|uuid| uuid.to_string()).or_else(|_| refuse(advice))
}
