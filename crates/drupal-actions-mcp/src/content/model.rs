//! The content model: what the site calls its bundles and fields.

use std::collections::BTreeMap;

use anyhow::{anyhow, ensure};
use serde::Deserialize;

use crate::content::item::{Field, Kind};

const USUAL: &str = include_str!("../../content-model.toml");

pub(crate) struct ContentModel {
    announcements: ContentType,
    events: ContentType,
    pub(crate) site: Site,
    pub(crate) groups: Groups,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    announcements: Option<ContentType>,
    events: Option<ContentType>,
    site: Option<Site>,
    groups: Option<Groups>,
}

#[derive(PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ContentType {
    pub(crate) bundle: String,
    /// Whether a workflow governs it.
    pub(crate) moderated: bool,
    pub(crate) min_tags: usize,
    pub(crate) max_tags: usize,
    /// Besides the title.
    pub(crate) required: Vec<Field>,
    pub(crate) fields: BTreeMap<Field, String>,
    pub(crate) choices: BTreeMap<Field, Vec<String>>,
    /// What people call a choice whose stored value is something else.
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Site {
    pub(crate) text_format: String,
    pub(crate) tag_vocabulary: String,
    pub(crate) draft_state: String,
    pub(crate) review_state: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Groups {
    pub(crate) bundle: String,
    pub(crate) coordinator_field: String,
    pub(crate) sharing: Vec<String>,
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
    /// Tables that `text` leaves out are the usual ones.
    pub(crate) fn parse(text: &str) -> anyhow::Result<Self> {
        let read = |text: &str| {
            toml::from_str::<File>(text).map_err(|error| {
                let line = 1 + text
                    .bytes()
                    .take(error.span().unwrap_or_default().start)
                    .filter(|&byte| byte == b'\n')
                    .count();
                anyhow!("line {line}: {}", error.message())
            })
        };
        let (own, usual) = (read(text)?, read(USUAL)?);
        let mut model = Self {
            announcements: own.announcements.or(usual.announcements).unwrap_or_default(),
            events: own.events.or(usual.events).unwrap_or_default(),
            site: own.site.or(usual.site).unwrap_or_default(),
            groups: own.groups.or(usual.groups).unwrap_or_default(),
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
            let is_plain = name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
            ensure!(
                is_plain,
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
    /// Whether the summary is a part of the body's field, and not a field of its own.
    pub(crate) fn has_summary_in_body(&self) -> bool {
        self.fields
            .get(&Field::Summary)
            .is_some_and(|name| self.fields.get(&Field::Body) == Some(name))
    }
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
