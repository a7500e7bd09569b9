//! The variables that new tables use, and the lines that they add to `.env`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use regex::regex;
use service::{ENV_FILE, Settings};

use crate::definition::{Definition, Part};

/// The start of every generated name. None of Countersign's own settings has it.
pub(crate) const PREFIX: &str = "UPSTREAM_";

/// The variables that any shell has, and that hold no secret.
const COMMON: [&str; 6] = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];

/// The environment and `.env`, with the additions so far.
#[derive(Clone)]
pub(crate) struct Variables {
    /// What the gateway will see, with the new lines.
    settings: Settings,
    /// The names in `.env`, with the new lines.
    stored: BTreeSet<String>,
    /// The names that the configuration uses, whether or not they are set.
    used: BTreeSet<String>,
    new_lines: String,
}

/// The variables of one table.
#[derive(Default)]
pub(super) struct Assigned {
    /// The generated name of each secret and missing value.
    pub(super) names: BTreeMap<Part, String>,
    /// The variables that are not set, each ready to print.
    pub(super) missing: Vec<String>,
    pub(super) notes: Vec<String>,
}

impl Variables {
    /// Reads the environment and `.env`. `config` is the text of the configuration.
    pub(super) fn read(config: &str) -> anyhow::Result<Self> {
        let path = Path::new(ENV_FILE);
        let stored = if path.is_file() { service::read_env_file(path)? } else { BTreeMap::new() };
        let used = regex!(r"\$\{(\w+)\}").captures_iter(config).map(|found| found.extract().1);
        Ok(Self {
            settings: service::reread_settings()?,
            stored: stored.into_keys().collect(),
            used: used.map(|[name]| name.to_owned()).collect(),
            new_lines: String::new(),
        })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn is_set(&self, name: &str) -> bool {
        !matches!(self.settings.secret(name), Ok(None))
    }

    /// Replaces the values of a definition's secrets and variables, wherever `text` has them.
    pub(crate) fn redact(&self, text: &str, definition: &Definition) -> String {
        let values = definition.parts().filter_map(|part| match part {
            Part::Secret { value, .. } => Some(value.as_str()),
            Part::Variable(name) if !COMMON.contains(&name.as_str()) => self.settings.text(name),
            _ => None,
        });
        // A server's output arrives line by line, and one secret may contain another.
        let mut lines: Vec<_> = values.flat_map(str::lines).map(str::trim).collect();
        lines.retain(|line| !line.is_empty());
        lines.sort_by_key(|line| Reverse(line.len()));
        lines.iter().fold(text.to_owned(), |text, line| text.replace(line, "***"))
    }

    /// Checks whether each of a definition's secrets is the value of a variable in use.
    pub(super) fn has_secrets_of(&self, definition: &Definition) -> bool {
        definition.parts().all(|part| match part {
            Part::Secret { value, .. } => {
                self.used.iter().any(|name| self.settings.text(name) == Some(value))
            }
            _ => true,
        })
    }

    /// Names a definition's secrets and missing values, and adds a line for each secret.
    pub(super) fn assign(&mut self, namespace: &str, definition: &Definition) -> Assigned {
        let (mut assigned, mut seen, mut moved) =
            (Assigned::default(), BTreeSet::new(), Vec::new());
        for part in definition.parts().filter(|part| seen.insert(*part)) {
            match part {
                Part::Secret { label, value } => {
                    let name = self.new_name(namespace, label);
                    self.store(&name, value);
                    moved.push(format!("`{name}`"));
                    assigned.names.insert(part.clone(), name);
                }
                Part::Missing { label, description } => {
                    let name = self.new_name(namespace, label);
                    assigned.missing.push(format!("`{name}` ({description})"));
                    assigned.names.insert(part.clone(), name);
                }
                Part::Variable(name) => {
                    self.used.insert(name.clone());
                    if !self.is_set(name) {
                        assigned.missing.push(format!("`{name}`"));
                    } else if !self.stored.contains(name) && !COMMON.contains(&name.as_str()) {
                        assigned.notes.push(format!(
                            "`{name}` is set here but not in `{ENV_FILE}`; the gateway needs it too"
                        ));
                    }
                }
                Part::Text(_) | Part::PersonDir => {}
            }
        }
        if !moved.is_empty() {
            assigned.notes.push(format!("moved to `{ENV_FILE}`: {}", moved.join(", ")));
        }
        assigned
    }

    /// Returns the text of `.env` with the new lines, if there are any.
    pub(super) fn appended_to(&self, text: &str) -> Option<String> {
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        (!self.new_lines.is_empty()).then(|| [text, gap, &self.new_lines].concat())
    }

    fn new_name(&mut self, namespace: &str, label: &str) -> String {
        let words = regex!(r"[A-Za-z0-9]+").find_iter(label).map(|word| word.as_str());
        let words: Vec<_> = [namespace].into_iter().chain(words).collect();
        let stem = format!("{PREFIX}{}", words.join("_").to_ascii_uppercase());
        let (mut name, mut number) = (stem.clone(), 1);
        // `NAME_FILE` would be read as the path of the file that holds `NAME`.
        while name.ends_with("_FILE") || self.is_taken(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.used.insert(name.clone());
        name
    }

    fn is_taken(&self, name: &str) -> bool {
        let is_taken = |name: &str| self.used.contains(name) || self.settings.raw(name).is_some();
        is_taken(name) || is_taken(&format!("{name}_FILE"))
    }

    fn store(&mut self, name: &str, value: &str) {
        self.new_lines += &service::env_file_line(name, value);
        self.stored.insert(name.to_owned());
        self.settings = std::mem::take(&mut self.settings).with(name, value);
    }
}
