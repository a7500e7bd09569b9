//! The gateway's own identity.

use identity::{GATEWAY_ISSUER, Profile};

/// Returns the profile under which the gateway itself acts. No person can have its realm.
pub(crate) fn gateway_profile() -> Profile {
    Profile { realm: GATEWAY_ISSUER.into(), subject: "gateway".into(), ..Profile::default() }
}
