//! A role, as a rule names one.

use identity::Profile;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"write a role's name, or `{ realm = "<issuer>", role = "<name>" }`"#)]
pub(crate) enum Role {
    /// A role of this name in any realm.
    Plain(String),
    Of {
        realm: String,
        role: String,
    },
}

impl Role {
    /// Returns the role's name, if it applies in `realm`.
    pub(crate) fn name_in(&self, realm: &str) -> Option<&str> {
        match self {
            Self::Plain(name) => Some(name),
            Self::Of { realm: own, role } => (own == realm).then_some(role.as_str()),
        }
    }

    pub(crate) fn is_held_by(&self, person: &Profile) -> bool {
        self.name_in(&person.realm).is_some_and(|name| person.roles.contains(name))
    }
}
