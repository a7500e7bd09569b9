//! What a new schedule or a deletion does to an event's existing occurrences.

use serde::{Deserialize, Serialize};

/// The site's report on what a write would do to an event's occurrences.
#[derive(Serialize)]
pub(crate) struct Impact {
    /// The occurrences that the event would have afterwards.
    pub(crate) occurrences: Vec<String>,
    /// The existing occurrences that have registrations or staff changes, each with its date. They
    /// are not part of the plan's digest; for a deletion, `token` stands for them.
    #[serde(skip)]
    pub(crate) affected: Vec<(String, Affected)>,
    /// How many registrations a deletion removes.
    pub(crate) registrations: u64,
    /// Sent with a deletion, to tell the site which losses the person confirmed.
    pub(crate) token: Option<String>,
}

/// An existing occurrence that has registrations, or that staff changed.
#[derive(Deserialize)]
pub(crate) struct Affected {
    pub(crate) fate: Fate,
    pub(crate) registrations: u32,
    pub(crate) edited: bool,
    pub(crate) cancelled: bool,
}

/// What would happen to an existing occurrence.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Kept,
    Moved,
    Lost,
    /// It cannot be paired with one new time: several on its day fit it, or one also fits another.
    Unclear,
}
