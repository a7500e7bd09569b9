//! What a decision is about.

use wire::RawJson;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
}

/// A tool, prompt or resource that a caller may want to use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer<'a> {
    pub(crate) kind: Kind,
    pub(crate) namespace: &'a str,
    /// The canonical name, or a resource's URI.
    pub(crate) name: &'a str,
    pub(crate) read_only: bool,
}

/// The arguments that conditions are tested on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arguments<'a> {
    /// The decision is for a list. A rule with conditions then hides nothing, since some call may
    /// pass it.
    NotYetKnown,
    Given(Option<&'a RawJson>),
}
