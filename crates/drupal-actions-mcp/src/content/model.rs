//! The content model: what the site calls its bundles and fields.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use serde::{Deserialize, de::DeserializeOwned};

use super::{Field, Kind};

const DEFAULT_MODEL: &str = include_str!("../../content-model.toml");

/// The mapping from the tools' arguments to the site's bundles and fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ContentModel {
    announcements: ContentType,
    events: ContentType,
    pub(crate) site: Site,
    pub(crate) groups: Groups,
}

/// An operator's file. Each table that it has replaces the default model's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Overrides {
    announcements: Option<ContentType>,
    events: Option<ContentType>,
    site: Option<Site>,
    groups: Option<Groups>,
}

/// How one kind of item is stored on the site.
#[derive(PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ContentType {
    pub(crate) bundle: String,
    /// Whether a moderation workflow applies to the bundle.
    pub(crate) moderated: bool,
    pub(crate) min_tags: usize,
    pub(crate) max_tags: usize,
    /// The fields that an item must have, besides its title.
    pub(crate) required: Vec<Field>,
    /// Drupal's machine name for each field that can be set.
    pub(crate) fields: BTreeMap<Field, String>,
    /// The allowed values of each field that has a fixed list.
    pub(crate) choices: BTreeMap<Field, Vec<String>>,
    /// Maps what people call a choice to its stored value, where the two differ.
    pub(crate) labels: BTreeMap<String, String>,
}

/// Machine names that apply to the whole site.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Site {
    pub(crate) text_format: String,
    pub(crate) tag_vocabulary: String,
    pub(crate) draft_state: String,
    pub(crate) review_state: String,
}

/// How affinity groups are stored.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Groups {
    pub(crate) bundle: String,
    pub(crate) coordinator_field: String,
    /// The values of `where_to_share` that need a group.
    pub(crate) sharing: Vec<String>,
    /// The values of `where_to_share` that send email to a group's members.
    pub(crate) emailing: Vec<String>,
}

impl Default for ContentType {
    fn default() -> Self {
        let (fields, choices, labels) = Default::default();
        Self {
            bundle: String::new(),
            moderated: true,
            min_tags: 1,
            max_tags: 6,
            required: Vec::new(),
            fields,
            choices,
            labels,
        }
    }
}

impl Default for Site {
    fn default() -> Self {
        let [text_format, tag_vocabulary, draft_state, review_state] =
            ["basic_html", "tags", "draft", "ready_for_review"].map(String::from);
        Self { text_format, tag_vocabulary, draft_state, review_state }
    }
}

impl ContentModel {
    /// Parses and checks an operator's file. Tables that it leaves out are the default model's.
    pub(crate) fn parse(text: &str) -> anyhow::Result<Self> {
        let (own, default): (Overrides, Self) = (from_toml(text)?, from_toml(DEFAULT_MODEL)?);
        let mut model = Self {
            announcements: own.announcements.unwrap_or(default.announcements),
            events: own.events.unwrap_or(default.events),
            site: own.site.unwrap_or(default.site),
            groups: own.groups.unwrap_or(default.groups),
        };
        let has_events = model.has_events();
        ensure!(
            has_events || model.events == ContentType::default(),
            "`[events]` replaces the whole table, so it needs `fields`; leave it empty for no events"
        );
        for content in
            std::iter::once(&mut model.announcements).chain(has_events.then_some(&mut model.events))
        {
            content.fields.entry(Field::Title).or_insert("title".into());
            ensure!(content.min_tags <= content.max_tags, "`min_tags` is more than `max_tags`");
        }
        let ContentType { bundle, fields, .. } = &model.announcements;
        ensure!(!bundle.is_empty(), r#"`[announcements]` needs a `bundle`, such as "article""#);
        let names = [
            bundle,
            &model.site.tag_vocabulary,
            &model.groups.bundle,
            &model.groups.coordinator_field,
        ];
        for name in names.into_iter().chain(fields.values()).chain(model.events.fields.values()) {
            let is_machine_name = name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
            ensure!(
                is_machine_name,
                "`{name}` is no machine name; use lower-case letters, digits and `_`"
            );
        }
        Ok(model)
    }

    pub(crate) fn of(&self, kind: Kind) -> &ContentType {
        match kind {
            Kind::Announcement => &self.announcements,
            Kind::Event => &self.events,
        }
    }

    pub(crate) fn has_events(&self) -> bool {
        !self.events.fields.is_empty()
    }

    pub(crate) fn has_groups(&self) -> bool {
        !self.groups.bundle.is_empty()
            && [&self.announcements, &self.events]
                .iter()
                .any(|content| content.fields.contains_key(&Field::AffinityGroups))
    }
}

impl ContentType {
    /// Returns true if the summary is part of the body's field, and not a field of its own.
    pub(crate) fn has_summary_in_body(&self) -> bool {
        self.fields
            .get(&Field::Summary)
            .is_some_and(|name| self.fields.get(&Field::Body) == Some(name))
    }
}

fn from_toml<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        anyhow!("line {line}: {}", error.message())
    })
}

#[cfg(test)]
mod tests {
    use super::ContentModel;

    #[test]
    fn a_mistake_is_reported_with_its_line_or_its_fix() {
        for (text, advice) in [
            ("[announcements]\nbundel = 'a'", "line 2: unknown field `bundel`"),
            (
                "[announcements]\nbundle = 'a'\nfields.bodie = 'b'",
                "line 3: unknown variant `bodie`",
            ),
            ("[events]\nmax_tags = 3", "needs `fields`"),
            ("[announcements]\nmoderated = false", "needs a `bundle`"),
            ("[announcements]\nbundle = '../user'", "no machine name"),
        ] {
            testkit::assert_contains(ContentModel::parse(text).err().unwrap().to_string(), advice);
        }
    }
}
