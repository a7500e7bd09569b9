//! The key by which limits count for each person.

use std::{
    cmp::Ordering,
    hash::{Hash, Hasher},
    sync::Arc,
};

use identity::{Caller, Profile};

pub(crate) type PerUserSemaphore = service::PerUserSemaphore<PersonKey>;
pub(crate) type Permit = service::Permit<PersonKey>;

/// A caller that is compared by realm and subject alone, so a second token is not a second person.
#[derive(Clone, Debug)]
pub(crate) struct PersonKey(Arc<Profile>);

impl PersonKey {
    pub(crate) fn of(caller: &Caller) -> Self {
        Self(caller.profile())
    }

    /// Creates the key for a profile that does not come from a request's token.
    pub(crate) fn named(profile: &Profile) -> Self {
        Self(profile.clone().into())
    }

    /// Returns the realm and subject.
    pub(crate) fn key(&self) -> (&str, &str) {
        (&self.0.realm, &self.0.subject)
    }
}

impl PartialEq for PersonKey {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for PersonKey {}

impl PartialOrd for PersonKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for PersonKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for PersonKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}
