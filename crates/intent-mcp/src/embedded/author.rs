//! The person who saves an intent.

use identity::Caller;
use serde::{Deserialize, Serialize};
use store::{Organization, Owner};

use crate::privacy::public_name;

/// The owner of new intents, with the organization and name that they are saved under.
///
/// It is stored as JSON with a waiting extraction, so no field may be renamed.
#[derive(Serialize, Deserialize)]
pub(super) struct Author {
    realm: String,
    subject: String,
    /// Empty for no organization.
    org: String,
    pub(super) name: Option<String>,
}

impl Author {
    pub(super) fn of(caller: &Caller) -> Self {
        Self {
            realm: caller.realm.clone(),
            subject: caller.subject.clone(),
            org: caller.org.clone().unwrap_or_default(),
            name: public_name(caller.name.as_deref()),
        }
    }

    pub(super) fn owner(&self) -> Owner {
        Owner::new(&self.realm, &self.subject)
    }

    pub(super) fn organization(&self) -> Organization {
        Organization { realm: self.realm.clone(), name: Some(self.org.clone()).into() }
    }
}
