//! Reading the file's text, with errors that point at the line.

use std::{
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, ensure};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use service::Settings;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// What `${person.dir}` expands to until a process starts. No real argument or variable can hold it,
/// because of the NUL.
pub(super) const PERSON_DIR: &str = "\0person.dir";

/// The path and text of a configuration file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub(crate) fn new(path: PathBuf, text: String) -> Self {
        Self { path, text }
    }

    /// Returns the directory that relative paths in the file start from.
    pub(crate) fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Checks whether the file has nothing, not even a comment, as when a write has only just begun
    /// or has failed.
    pub(crate) fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Parses the text without expanding variables.
    pub(super) fn table(&self) -> anyhow::Result<toml::Table> {
        toml::from_str(&self.text)
            .map_err(|error| self.error(&error.span().unwrap_or_default(), error.message()))
    }

    /// Returns the number of the line on which `span` starts.
    pub(crate) fn line(&self, span: &Range<usize>) -> usize {
        1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count()
    }

    /// Creates an error that gives the line's number. It omits the line's text, which may hold a
    /// secret.
    pub(crate) fn error(&self, span: &Range<usize>, message: impl Display) -> anyhow::Error {
        anyhow!("`{}`, line {}: {message:#}", self.path.display(), self.line(span))
    }

    /// Parses the text, and expands the variables in its strings. It leaves out the tables of the
    /// upstreams that `is_skipped` names.
    pub(super) fn deserialize<T: DeserializeOwned>(
        &self,
        settings: &Settings,
        is_skipped: impl Fn(&str) -> bool,
    ) -> anyhow::Result<T> {
        let mut expander = Expander { source: self, settings, path: Vec::new(), used: Vec::new() };
        let mut table = DeTable::parse(&self.text).map_err(|error| expander.explain(&error))?;
        if let Some(DeValue::Table(upstreams)) =
            table.get_mut().get_mut("upstreams").map(Spanned::get_mut)
        {
            let all = std::mem::take(upstreams).into_iter();
            upstreams.extend(all.filter(|(name, _)| !is_skipped(name.get_ref())));
        }
        expander.expand_table(table.get_mut())?;
        T::deserialize(toml::Deserializer::from(table)).map_err(|error| expander.explain(&error))
    }
}

/// Replaces `${NAME}` in strings. It runs after parsing, so a value cannot change the file's
/// structure.
struct Expander<'a> {
    source: &'a Source,
    settings: &'a Settings,
    /// The keys that lead to the value being expanded.
    path: Vec<String>,
    /// The name and value of each variable that was expanded.
    used: Vec<(String, String)>,
}

impl Expander<'_> {
    fn expand_table(&mut self, table: &mut DeTable) -> anyhow::Result<()> {
        for (key, value) in table.iter_mut() {
            self.path.push(key.get_ref().to_string());
            self.expand(value)?;
            self.path.pop();
        }
        Ok(())
    }

    fn expand(&mut self, value: &mut Spanned<DeValue>) -> anyhow::Result<()> {
        let span = value.span();
        match value.get_mut() {
            DeValue::Table(table) => self.expand_table(table),
            DeValue::Array(array) => array.iter_mut().try_for_each(|value| self.expand(value)),
            DeValue::String(text) => {
                *text = self.expand_text(text).map_err(|e| self.source.error(&span, e))?.into();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn expand_text(&mut self, mut text: &str) -> anyhow::Result<String> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                text = after;
                continue;
            }
            let (name, rest) = (after.split_once('}')).ok_or_else(|| {
                anyhow!("`${{` has no `}}`; write `$${{` for the characters themselves")
            })?;
            expanded.push_str(&self.variable(name)?);
            text = rest;
        }
        Ok(expanded + text)
    }

    fn variable(&mut self, name: &str) -> anyhow::Result<String> {
        let value = if name.starts_with("person.") {
            let is_for_process = matches!(&*self.path, [table, _, key, ..]
                if table == "upstreams" && matches!(&**key, "command" | "args" | "env" | "cwd"));
            ensure!(name == "person.dir", "there is no `${{{name}}}`; did you mean `person.dir`?");
            ensure!(
                is_for_process,
                "`${{person.dir}}` works only in an upstream's `args`, `env` and `cwd`"
            );
            PERSON_DIR.to_owned()
        } else {
            let secret = self.settings.secret(name)?.ok_or_else(|| {
                anyhow!("`{name}` is not set; set it, or `{name}_FILE`, or add it to `.env`")
            })?;
            secret.expose_secret().to_owned()
        };
        self.used.push((name.to_owned(), value.clone()));
        Ok(value)
    }

    /// Converts a TOML error: it hides the values of variables, and suggests a spelling.
    fn explain(&self, error: &toml::de::Error) -> anyhow::Error {
        let mut message = error.message().to_owned();
        // Serde quotes a string of the wrong type or value, after expansion.
        if message.starts_with("invalid") || message.starts_with("unknown variant") {
            for (name, value) in &self.used {
                message = message.replace(value, &format!("${{{name}}}"));
            }
        }
        if let Some(meant) = nearest_choice(&message) {
            message = format!("{message}; did you mean `{meant}`?");
        }
        self.source.error(&error.span().unwrap_or_default(), message)
    }
}

/// Finds the likely intended name in a message such as "unknown field `a`, expected one of `b`,
/// `c`".
fn nearest_choice(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    crate::util::nearest(quoted.next()?, quoted)
}
