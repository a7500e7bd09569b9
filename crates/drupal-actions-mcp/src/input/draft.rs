//! The fields as an agent sends them, and their checked values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    content::item::{Changes, Field, Item, Kind, Link, Value},
    content::model::ContentType,
    drupal::Acting,
    editor::{Error, refuse},
};

/// An empty list is taken as not sent, because models fill unused arguments with one.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Shared {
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
    shared: Shared,
    /// Such as `2027-01-15`. Today by default.
    published_date: Option<String>,
    /// Usually `ACCESS Collaboration` or `Community`.
    affiliation: Option<String>,
    external_link: Option<Link>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct EventFields {
    #[serde(flatten)]
    shared: Shared,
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

/// Each field that was sent, as it was sent.
#[derive(Serialize)]
pub(crate) struct Draft {
    sent: Vec<(Field, Value)>,
    clear: Vec<String>,
}

fn text(field: Field, text: Option<String>) -> Option<(Field, Value)> {
    Some((field, Value::Text(text?)))
}

fn list(field: Field, mut list: Vec<String>) -> Option<(Field, Value)> {
    list.retain(|entry| !entry.trim().is_empty());
    (!list.is_empty()).then_some((field, Value::List(list)))
}

impl Shared {
    fn with(
        self,
        title: Option<String>,
        clear: Vec<String>,
        own: impl IntoIterator<Item = Option<(Field, Value)>>,
    ) -> Draft {
        let shared = [
            text(Field::Title, title),
            text(Field::Body, self.body),
            text(Field::Summary, self.summary),
            list(Field::Tags, self.tags),
            list(Field::AffinityGroups, self.affinity_groups),
            list(Field::WhereToShare, self.where_to_share),
        ];
        Draft { sent: shared.into_iter().chain(own).flatten().collect(), clear }
    }
}

impl AnnouncementFields {
    pub(crate) fn into_draft(self, title: Option<String>, clear: Vec<String>) -> Draft {
        let link = self
            .external_link
            .filter(|link| !link.uri.trim().is_empty())
            .map(|link| (Field::ExternalLink, Value::Link(link)));
        self.shared.with(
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
        self.shared.with(title, clear, own)
    }
}

impl Draft {
    /// The values to store, and what the person should know about how they were read.
    pub(crate) async fn resolve(
        &self,
        site: &Acting<'_>,
        kind: Kind,
        before: Option<&Item>,
    ) -> Result<(Changes, Vec<String>), Error> {
        let content = site.drupal.config.model.of(kind);
        let (mut changes, mut warnings) = (Changes::new(), Vec::new());
        for (field, sent) in &self.sent {
            if !content.fields.contains_key(field) {
                return refuse(format!("An {kind} on this site has no `{field}`. Leave it out."));
            }
            let value = match field {
                Field::Tags => Value::References(site.resolve_tags(sent.list()).await?),
                Field::OtherAuthors => Value::References(site.resolve_users(sent.list()).await?),
                Field::AffinityGroups => {
                    let attached = before
                        .and_then(|item| item.fields.get(field))
                        .map_or(&[][..], Value::references);
                    Value::References(site.resolve_groups(sent.list(), attached).await?)
                }
                Field::Body => site.clean_body(&sent.to_string(), before, &mut warnings).await?,
                _ => check(content, *field, sent).map_err(Error::Refused)?,
            };
            changes.insert(*field, Some(value));
        }
        for name in &self.clear {
            let Some(field) =
                name.trim().parse().ok().filter(|field| content.fields.contains_key(field))
            else {
                let known: Vec<_> = content.fields.keys().map(Field::to_string).collect();
                return refuse(format!(
                    "`{name:.60}` in `clear` is no field. The fields are: {}.",
                    known.join(", ")
                ));
            };
            if changes.insert(field, None).is_some_and(|set| set.is_some()) {
                return refuse(format!("`{field}` is both set and in `clear`. Choose one."));
            }
        }
        if content.has_summary_in_body() && changes.get(&Field::Body) == Some(&None) {
            changes.entry(Field::Summary).or_default();
        }
        Ok((changes, warnings))
    }
}

fn check(content: &ContentType, field: Field, sent: &Value) -> Result<Value, String> {
    let one = |typed: &str| -> Result<String, String> {
        let checked = match (field, content.choices.get(&field)) {
            (_, Some(choices)) => choose(content, field, choices, typed)?,
            (Field::PublishedDate, _) => dates::parse_date(typed)
                .map_err(|why| format!("In `{field}`, `{typed:.60}` {why}."))?
                .to_string(),
            (Field::RegistrationUrl | Field::VirtualMeetingUrl | Field::ExternalLink, _) => {
                web_address(field, typed)?
            }
            (Field::Summary, _) => typed.trim().replace("\r\n", "\n"),
            _ => typed.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let is_one_line = matches!(field, Field::Contact | Field::Speakers)
            || (field == Field::Summary && !content.has_summary_in_body());
        if is_one_line && checked.chars().count() > 255 {
            return Err(format!(
                "`{field}` is longer than the limit of 255 characters. Shorten it."
            ));
        }
        Some(checked.replace('\0', ""))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| format!("`{field}` is blank. Fill it in."))
    };
    Ok(match sent {
        Value::Text(typed) => Value::Text(one(typed)?),
        Value::List(typed) => {
            let mut seen = std::collections::HashSet::new();
            let mut entries =
                typed.iter().map(|entry| one(entry)).collect::<Result<Vec<_>, _>>()?;
            entries.retain(|entry| seen.insert(entry.clone()));
            Value::List(entries)
        }
        Value::Link(link) => Value::Link(Link {
            uri: one(&link.uri)?,
            title: link.title.as_ref().map(|title| title.trim().to_owned()),
        }),
        other => other.clone(),
    })
}

fn choose(
    content: &ContentType,
    field: Field,
    choices: &[String],
    typed: &str,
) -> Result<String, String> {
    let plain = |text: &str| text.trim().to_lowercase().replace([' ', '-'], "_");
    let label = |choice| {
        content.labels.iter().find(|(_, value)| *value == choice).map_or(choice, |(label, _)| label)
    };
    choices
        .iter()
        .find(|&choice| plain(choice) == plain(typed) || plain(label(choice)) == plain(typed))
        .cloned()
        .ok_or_else(|| {
            let labels: Vec<_> = choices.iter().map(|choice| &**label(choice)).collect();
            format!(
                "`{typed:.60}` is not a choice for `{field}`. Use one of: {}.",
                labels.join(", ")
            )
        })
}

/// People leave the scheme out.
fn web_address(field: Field, typed: &str) -> Result<String, String> {
    let typed = typed.trim();
    let whole = if typed.split('/').next().is_some_and(|start| start.contains(':')) {
        typed.to_owned()
    } else {
        format!("https://{typed}")
    };
    let url = service::parse_http_url(&whole)
        .ok()
        .filter(|url| url.host_str().is_some_and(|host| host.contains('.')));
    let url = url.ok_or_else(|| format!("`{typed:.60}` in `{field}` is no web address. Write it like `https://example.org/page`."))?;
    Ok(if whole.bytes().all(|byte| byte.is_ascii_graphic()) && whole.contains("://") {
        whole
    } else {
        url.into()
    })
}
