//! What a decision is about.

use wire::RawJson;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
}

/// Something that a caller may want to use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer<'a> {
    pub(crate) kind: Kind,
    pub(crate) namespace: &'a str,
    /// `<namespace>_<name>` on every endpoint; for a resource, its URI.
    pub(crate) name: &'a str,
    pub(crate) read_only: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Arguments<'a> {
    /// For a list: a rule with conditions hides nothing, since some call may pass it.
    NotYetKnown,
    Given(Option<&'a RawJson>),
}
