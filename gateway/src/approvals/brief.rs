//! The short form of a held call, which lists and notices show.

use serde::{Deserialize, Serialize};
use wire::RawJson;

use super::{Preview, PreviewKind, template};
use crate::policy::Terms;

const MAX_FIELDS: usize = 12;
const MAX_NAME_CHARS: usize = 40;
const MAX_VALUE_CHARS: usize = 240;
/// The limit for a value that the summary or a diff shows too.
const MAX_HINT_CHARS: usize = 120;
const MAX_SUMMARY_CHARS: usize = 300;
const MAX_PREVIEW_LINES: usize = 30;

/// This is a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Brief {
    pub(crate) summary: Option<String>,
    /// The first arguments, each with its name.
    pub(crate) fields: Vec<(String, String)>,
    /// The start of the preview.
    pub(crate) preview: Option<(PreviewKind, String)>,
    /// Whether it leaves out nothing of the arguments and the preview.
    pub(crate) is_whole: bool,
    /// Whether someone had said no to the same call before.
    pub(crate) was_refused: bool,
}

impl Brief {
    pub(super) fn new(
        terms: &Terms,
        arguments: Option<&RawJson>,
        preview: Option<&Preview>,
    ) -> Self {
        let mut brief = Self { is_whole: true, ..Self::default() };
        let object = arguments.and_then(RawJson::object).unwrap_or_default();
        brief.is_whole &= object.entries().count() <= MAX_FIELDS;
        let diffed = terms
            .preview
            .as_ref()
            .filter(|_| preview.is_some_and(|found| found.kind == PreviewKind::Diff));
        for (name, value) in object.entries().take(MAX_FIELDS) {
            // A dry run's diff is the effect of every argument.
            let is_in_diff = diffed
                .is_some_and(|how| how.tool.is_none() || how.compare.as_deref() == Some(name));
            let value = readable(value);
            let value = if is_in_diff {
                shorten(&value, MAX_HINT_CHARS)
            } else {
                brief.fit(&value, MAX_VALUE_CHARS)
            };
            let name = brief.fit(name, MAX_NAME_CHARS);
            brief.fields.push((name, value));
        }
        if let Some(Preview { kind, text, .. }) = preview {
            brief.is_whole &= text.lines().count() <= MAX_PREVIEW_LINES;
            let lines = text.split_terminator('\n').take(MAX_PREVIEW_LINES);
            let lines: Vec<_> = lines.map(|line| brief.fit(line, MAX_VALUE_CHARS)).collect();
            brief.preview = Some((*kind, lines.join("\n")));
        }
        brief.summary = terms.summary.as_ref().map(|summary| {
            let show = |value: Option<RawJson>| match value {
                Some(value) => shorten(&readable(&value), MAX_HINT_CHARS),
                None => "(not given)".to_owned(),
            };
            shorten(&template::fill(summary, arguments, show), MAX_SUMMARY_CHARS)
        });
        brief
    }

    /// Shortens `text`, and notes if that has lost any of it.
    fn fit(&mut self, text: &str, limit: usize) -> String {
        self.is_whole &= text.chars().nth(limit).is_none();
        shorten(text, limit)
    }
}

/// Puts `text` on one line of at most `limit` characters and an ellipsis.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    let ellipsis = if text.chars().nth(limit).is_some() { "…" } else { "" };
    format!("{text:.limit$}{ellipsis}").replace('\n', "↵")
}

/// Renders a value for a person: a string as its text, and the rest as JSON without needless escapes.
fn readable(value: &RawJson) -> String {
    value
        .text()
        .filter(|text| !text.is_empty())
        .map_or_else(|| wire::canonical(value), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_no_escapes_and_knows_when_it_leaves_something_out() {
        let brief = |json: &str| {
            let arguments = RawJson::parse(json.to_owned()).unwrap();
            let summary = Some("Refund {amount} to {to} {x}".into());
            Brief::new(&Terms { summary, ..Terms::default() }, Some(&arguments), None)
        };
        let small = brief(r#"{"amount":9007199254740993,"to":"Zo\u00eb\nB","tags":["\u00e9"]}"#);
        assert_eq!(small.summary.unwrap(), "Refund 9007199254740993 to Zoë↵B (not given)");
        assert_eq!(small.fields[2].1, r#"["é"]"#);
        assert!(small.is_whole);
        assert!(!brief(&format!(r#"{{"to":"{}"}}"#, "é".repeat(241))).is_whole);
    }
}
