//! A string of the configuration, as literal text and variables.

use std::{ops::Range, path::Path};

use anyhow::{Context, ensure};
use regex::regex;

/// What stands for a part that is not literal text in [`Template::outline`].
pub(super) const PLACEHOLDER: char = '\0';

/// A sequence of parts, in which no two literal texts are adjacent.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Template(Vec<Part>);

/// A piece of a template.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Text(String),
    /// `${person.dir}`.
    PersonDir,
    /// A variable that keeps its name.
    Variable(String),
    /// A value that moves to `.env`, under a new name that ends with the label.
    Secret {
        label: String,
        value: String,
    },
    /// A value that the operator must put in `.env`, under a new name that ends with the label.
    Missing {
        label: String,
        description: String,
    },
}

impl Template {
    /// Parses `text`. `resolve` is given the inside of each `${…}`, and returns `None` to keep it
    /// as literal text.
    pub(crate) fn parse(
        text: &str,
        mut resolve: impl FnMut(&str) -> Option<Part>,
    ) -> anyhow::Result<Self> {
        ensure!(!text.contains(PLACEHOLDER), "a value has a NUL character; remove it");
        let tokens = regex!(r"\$\{([^{}]*)\}|[^$]+|\$").captures_iter(text).map(|token| {
            let resolved = token.get(1).and_then(|inside| resolve(inside.as_str()));
            resolved.unwrap_or_else(|| Part::Text(token.get_match().as_str().to_owned()))
        });
        Ok(tokens.collect())
    }

    /// Parses the configuration's own syntax: `${NAME}`, `${person.dir}`, and `$${` for `${`.
    pub(crate) fn parse_config_syntax(text: &str) -> anyhow::Result<Self> {
        let resolve = |inside: &str| match inside {
            "person.dir" => Some(Part::PersonDir),
            name => is_variable_name(name).then(|| Part::Variable(name.to_owned())),
        };
        let mut parts = Vec::new();
        for (index, piece) in text.split("$${").enumerate() {
            parts.extend((index > 0).then(|| Part::Text("${".to_owned())));
            parts.extend(Self::parse(piece, resolve)?.0);
        }
        Ok(parts.into_iter().collect())
    }

    pub(crate) fn literal(text: &str) -> Self {
        [Part::Text(text.to_owned())].into_iter().collect()
    }

    pub(crate) fn path(path: &Path) -> anyhow::Result<Self> {
        let text = path.to_str();
        text.map(Self::literal)
            .with_context(|| format!("the path `{}` is not Unicode; rename it", path.display()))
    }

    /// Makes it absolute, if it is a relative path that does not start with a variable.
    pub(crate) fn resolved_from(self, directory: &Path) -> anyhow::Result<Self> {
        let Some((Part::Text(first), rest)) = self.0.split_first() else { return Ok(self) };
        let start = Self::path(&std::path::absolute(directory.join(first))?)?;
        Ok(start.0.into_iter().chain(rest.iter().cloned()).collect())
    }

    pub(super) fn parts(&self) -> &[Part] {
        &self.0
    }

    /// Returns its text, if that is all it has.
    pub(crate) fn as_literal(&self) -> Option<&str> {
        match self.parts() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Returns its literal text, with a [`PLACEHOLDER`] for each other part.
    pub(crate) fn outline(&self) -> String {
        let mut outline = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => outline.push_str(text),
                _ => outline.push(PLACEHOLDER),
            }
        }
        outline
    }

    /// Replaces each piece of literal text within `range`, which is a range of the outline.
    pub(super) fn replace_text(&mut self, range: Range<usize>, new: impl Fn(&str) -> Vec<Part>) {
        let (mut parts, mut offset) = (Vec::new(), 0);
        for part in std::mem::take(&mut self.0) {
            let Part::Text(text) = part else {
                parts.push(part);
                offset += PLACEHOLDER.len_utf8();
                continue;
            };
            let [start, end] =
                [range.start, range.end].map(|at| at.saturating_sub(offset).min(text.len()));
            offset += text.len();
            match (text.get(..start), text.get(start..end), text.get(end..)) {
                (Some(before), Some(inside), Some(after)) if !inside.is_empty() => {
                    parts.push(Part::Text(before.to_owned()));
                    parts.extend(new(inside));
                    parts.push(Part::Text(after.to_owned()));
                }
                _ => parts.push(Part::Text(text)),
            }
        }
        *self = parts.into_iter().collect();
    }

    /// Writes it in the configuration's syntax. `name` gives the variable for a secret or a missing
    /// value.
    pub(super) fn render(&self, name: &impl Fn(&Part) -> String) -> anyhow::Result<String> {
        let mut rendered = String::new();
        for part in &self.0 {
            let variable = match part {
                Part::Text(text) => {
                    rendered.push_str(&text.replace("${", "$${"));
                    continue;
                }
                Part::PersonDir => "person.dir".to_owned(),
                Part::Variable(variable) => variable.clone(),
                Part::Secret { .. } | Part::Missing { .. } => name(part),
            };
            ensure!(
                !rendered.ends_with('$'),
                "a value has a `$` just before a variable; move the `$` into the variable"
            );
            rendered.extend(["${", &variable, "}"]);
        }
        Ok(rendered)
    }
}

impl FromIterator<Part> for Template {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let mut merged = Vec::new();
        for part in parts {
            match (merged.last_mut(), part) {
                (_, Part::Text(text)) if text.is_empty() => {}
                (Some(Part::Text(last)), Part::Text(text)) => last.push_str(&text),
                (_, part) => merged.push(part),
            }
        }
        Self(merged)
    }
}

pub(crate) fn is_variable_name(text: &str) -> bool {
    regex!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(template: &Template) -> anyhow::Result<String> {
        template.render(&|_| String::new())
    }

    #[test]
    fn only_variables_are_left_unescaped() {
        for (typed, written) in [
            ("${A}/${person.dir}", "${A}/${person.dir}"),
            ("$${A}", "$${A}"),
            ("$$${A}", "$$${A}"),
            ("$A ${a b} ${ ${A} $", "$A $${a b} $${ ${A} $"),
        ] {
            assert_eq!(render(&Template::parse_config_syntax(typed).unwrap()).unwrap(), written);
        }
    }

    #[test]
    fn what_the_configuration_cannot_express_is_refused() {
        let template = Template::parse("$${A}", |name| Some(Part::Variable(name.into()))).unwrap();
        assert!(render(&template).is_err());
        assert!(Template::parse_config_syntax("a\0b").is_err());
    }
}
