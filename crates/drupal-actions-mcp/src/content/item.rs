//! An item, which is an announcement or an event, and its fields.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Kind {
    Announcement,
    Event,
}

/// A field of an item, by the name of the tools' argument for it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Field {
    Title,
    Body,
    Summary,
    Tags,
    AffinityGroups,
    PublishedDate,
    Affiliation,
    ExternalLink,
    WhereToShare,
    EventType,
    Location,
    SkillLevel,
    Speakers,
    Contact,
    RegistrationUrl,
    VirtualMeetingUrl,
    OtherAuthors,
    InPerson,
    Capacity,
}

/// A field's value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Value {
    Text(String),
    List(Vec<String>),
    Link(Link),
    References(Vec<Reference>),
    Flag(bool),
    Number(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Link {
    #[schemars(length(max = 2048))]
    pub(crate) uri: String,
    #[schemars(length(max = 255))]
    pub(crate) title: Option<String>,
}

/// A tag, a group or a user.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reference {
    pub(crate) uuid: String,
    pub(crate) name: String,
}

/// An item's values. Empty fields are left out.
pub(crate) type Fields = BTreeMap<Field, Value>;
/// New values for some fields. `None` clears a field.
pub(crate) type Changes = BTreeMap<Field, Option<Value>>;

/// An announcement or an event. Its fields and state are those of the latest revision, even while
/// that is pending.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Item {
    pub(crate) kind: Kind,
    pub(crate) uuid: String,
    /// The author's uuid. It is empty, and so matches no user, if the site shows no author.
    pub(crate) owner: String,
    /// The moderation state, or `None` where no workflow applies.
    pub(crate) state: Option<String>,
    /// Whether the public can see some revision of it.
    pub(crate) published: bool,
    pub(crate) has_pending_revision: bool,
    /// The published revision's title, if a pending revision may have another.
    pub(crate) public_title: Option<String>,
    /// `<vid>:<changed>`, by which our modules refuse a stale write.
    pub(crate) revision: String,
    pub(crate) changed: String,
    pub(crate) edit_url: String,
    pub(crate) fields: Fields,
    pub(crate) body: BodyMetadata,
    /// An event's schedule. It is also `None` for a kind of rule that only Drupal's own form
    /// offers.
    pub(crate) schedule: Option<Schedule>,
    /// The occurrences that the site has now.
    pub(crate) occurrences: Vec<String>,
    /// The occurrences that it will have once the pending revision is published.
    pub(crate) pending_occurrences: Option<Vec<String>>,
}

/// What Drupal stores with a body's text, and loses unless it is sent along.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct BodyMetadata {
    pub(crate) format: Option<String>,
    pub(crate) summary: Option<String>,
}

impl PartialEq for Reference {
    fn eq(&self, other: &Self) -> bool {
        self.uuid == other.uuid
    }
}

impl Item {
    /// Returns the title of the latest revision, which is empty if the site sent none.
    pub(crate) fn title(&self) -> String {
        self.fields.get(&Field::Title).map(ToString::to_string).unwrap_or_default()
    }

    /// Returns the title that the public sees.
    pub(crate) fn public_title(&self) -> String {
        self.public_title.clone().unwrap_or_else(|| self.title())
    }

    /// Returns true if `typed` is the public title, apart from spacing.
    pub(crate) fn has_public_title(&self, typed: &str) -> bool {
        typed.split_whitespace().eq(self.public_title().split_whitespace())
    }

    /// Returns the moderation state, or `published` or `unpublished` where no workflow applies.
    pub(crate) fn effective_state(&self) -> &str {
        self.state.as_deref().unwrap_or(if self.published { "published" } else { "unpublished" })
    }
}

impl Value {
    pub(crate) fn references(&self) -> &[Reference] {
        if let Self::References(references) = self { references } else { &[] }
    }

    pub(crate) fn list(&self) -> &[String] {
        match self {
            Self::List(list) => list,
            Self::Text(one) => std::slice::from_ref(one),
            _ => &[],
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Link(Link { uri: text, title: None }) => {
                formatter.write_str(text)
            }
            Self::Link(Link { uri, title: Some(title) }) => write!(formatter, "{title} <{uri}>"),
            Self::List(list) => formatter.write_str(&list.join(", ")),
            Self::References(references) => formatter.write_str(&names(references)),
            Self::Flag(flag) => flag.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}

/// Joins the names of `references` with commas.
pub(crate) fn names(references: &[Reference]) -> String {
    references.iter().map(|reference| &*reference.name).collect::<Vec<_>>().join(", ")
}
