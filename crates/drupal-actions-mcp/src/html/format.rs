//! A Drupal text format. Its JSON is that of the module `access_mcp_author`.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The elements of `basic_html` as Drupal's standard profile installs it, with their attributes.
const STOCK: [(&str, &str); 20] = [
    ("a", "href hreflang"),
    ("blockquote", "cite"),
    ("br", ""),
    ("cite", ""),
    ("code", ""),
    ("dd", ""),
    ("dl", ""),
    ("dt", ""),
    ("em", ""),
    ("h2", "id"),
    ("h3", "id"),
    ("h4", "id"),
    ("h5", "id"),
    ("h6", "id"),
    ("img", "src alt data-entity-uuid data-entity-type height width data-caption data-align"),
    ("li", ""),
    ("ol", "start type"),
    ("p", ""),
    ("strong", ""),
    ("ul", "type"),
];

/// The filters of a text format that decide which markup the site shows.
#[derive(Deserialize)]
pub(crate) struct TextFormat {
    /// Each allowed element with its attributes, which may end in `*`. `None` allows all.
    pub(super) allowed: Option<BTreeMap<String, Vec<String>>>,
    /// Whether it shows HTML as text.
    pub(super) escapes_html: bool,
    pub(super) local_images_only: bool,
}

impl TextFormat {
    /// Returns Drupal's stock `basic_html`, which is assumed when the site cannot be asked.
    pub(crate) fn stock() -> Self {
        let allowed = STOCK.into_iter().map(|(name, attributes)| {
            (name.to_owned(), attributes.split_whitespace().map(str::to_owned).collect())
        });
        Self { allowed: Some(allowed.collect()), escapes_html: false, local_images_only: true }
    }

    pub(super) fn allows(&self, element: &str) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains_key(element))
    }

    pub(super) fn allows_attribute(&self, element: &str, attribute: &str) -> bool {
        let fits = |pattern: &String| match pattern.strip_suffix('*') {
            Some(start) => attribute.starts_with(start),
            None => pattern == attribute,
        };
        self.allowed.as_ref().is_none_or(|allowed| {
            allowed.get(element).is_some_and(|patterns| patterns.iter().any(fits))
        })
    }
}
