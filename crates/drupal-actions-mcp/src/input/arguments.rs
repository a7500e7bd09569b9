//! The fields as arguments of the tools. The doc comments become the tools' schemas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Draft;
use crate::content::{Field, Link, Value};

/// An empty list is taken as not sent, because models fill unused arguments with one.
#[derive(Serialize, Deserialize, JsonSchema)]
struct CommonFields {
    /// Markdown or HTML.
    #[schemars(length(max = 60000))]
    body: Option<String>,
    #[schemars(length(max = 1000))]
    summary: Option<String>,
    /// Names of existing tags.
    #[serde(default)]
    #[schemars(length(max = 50))]
    tags: Vec<String>,
    /// Names of groups that the person coordinates.
    #[serde(default)]
    #[schemars(length(max = 20))]
    affinity_groups: Vec<String>,
    /// Usually `on_the_announcements_page`, `in_the_access_support_bi_weekly_digest`, `on_your_affinity_group_page`, `email_to_your_affinity_group`.
    #[serde(default)]
    where_to_share: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct AnnouncementFields {
    #[serde(flatten)]
    common: CommonFields,
    /// Such as `2027-01-15`. Today by default.
    published_date: Option<String>,
    /// Usually `ACCESS Collaboration` or `Community`.
    affiliation: Option<String>,
    external_link: Option<Link>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct EventFields {
    #[serde(flatten)]
    common: CommonFields,
    /// Usually `Conference`, `Training`, `Office Hours` or `Other`. A new event needs it.
    event_type: Option<String>,
    /// A new event needs it.
    #[schemars(length(max = 255))]
    location: Option<String>,
    in_person: Option<bool>,
    virtual_meeting_url: Option<String>,
    registration_url: Option<String>,
    #[schemars(range(min = 1, max = 1_000_000))]
    capacity: Option<u32>,
    /// `Beginner`, `Intermediate`, `Advanced`.
    #[serde(default)]
    skill_level: Vec<String>,
    #[serde(default)]
    speakers: Vec<String>,
    contact: Option<String>,
    #[serde(default)]
    affiliation: Vec<String>,
    /// Drupal user names.
    #[serde(default)]
    #[schemars(length(max = 10))]
    other_authors: Vec<String>,
}

fn text(field: Field, text: Option<String>) -> Option<(Field, Value)> {
    Some((field, Value::Text(text?)))
}

fn list(field: Field, mut list: Vec<String>) -> Option<(Field, Value)> {
    list.retain(|entry| !entry.trim().is_empty());
    (!list.is_empty()).then_some((field, Value::List(list)))
}

impl CommonFields {
    fn into_draft(
        self,
        title: Option<String>,
        clear: Vec<String>,
        own: impl IntoIterator<Item = Option<(Field, Value)>>,
    ) -> Draft {
        let common = [
            text(Field::Title, title),
            text(Field::Body, self.body),
            text(Field::Summary, self.summary),
            list(Field::Tags, self.tags),
            list(Field::AffinityGroups, self.affinity_groups),
            list(Field::WhereToShare, self.where_to_share),
        ];
        Draft { sent: common.into_iter().chain(own).flatten().collect(), clear }
    }
}

impl AnnouncementFields {
    pub(crate) fn into_draft(self, title: Option<String>, clear: Vec<String>) -> Draft {
        let link = self
            .external_link
            .filter(|link| !link.uri.trim().is_empty())
            .map(|link| (Field::ExternalLink, Value::Link(link)));
        self.common.into_draft(
            title,
            clear,
            [
                text(Field::PublishedDate, self.published_date),
                text(Field::Affiliation, self.affiliation),
                link,
            ],
        )
    }
}

impl EventFields {
    pub(crate) fn into_draft(self, title: Option<String>, clear: Vec<String>) -> Draft {
        let own = [
            text(Field::EventType, self.event_type),
            text(Field::Location, self.location),
            self.in_person.map(|flag| (Field::InPerson, Value::Flag(flag))),
            text(Field::VirtualMeetingUrl, self.virtual_meeting_url),
            text(Field::RegistrationUrl, self.registration_url),
            self.capacity.map(|places| (Field::Capacity, Value::Number(places.into()))),
            list(Field::SkillLevel, self.skill_level),
            list(Field::Speakers, self.speakers),
            text(Field::Contact, self.contact),
            list(Field::Affiliation, self.affiliation),
            list(Field::OtherAuthors, self.other_authors),
        ];
        self.common.into_draft(title, clear, own)
    }
}
