//! The variables that new tables use, and the lines that they add to `.env`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use regex::regex;
use service::{ENV_FILE, Settings};
use toml_edit::{DocumentMut, Formatted, visit::Visit};

use crate::definition::{Definition, Part};

/// The start of every generated name. None of Countersign's own settings has it.
const PREFIX: &str = "UPSTREAM_";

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
    /// The names that it uses outside `[upstreams]`.
    reserved: BTreeSet<String>,
    new_lines: String,
}

/// Collects the variables in the strings of a configuration.
#[derive(Default)]
struct VariableNames(BTreeSet<String>);

impl VariableNames {
    fn of(document: &DocumentMut) -> BTreeSet<String> {
        let mut names = Self::default();
        names.visit_document(document);
        names.0
    }
}

impl Visit<'_> for VariableNames {
    fn visit_string(&mut self, text: &Formatted<String>) {
        let found = regex!(r"\$\{(\w+)\}").captures_iter(text.value());
        self.0.extend(found.map(|found| found.extract().1).map(|[name]| name.to_owned()));
    }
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
        let stored =
            if path.is_file() { service::read_env_file(path, |_| true)? } else { BTreeMap::new() };
        // A syntax error is reported, with its line, when the configuration is checked.
        let mut document: DocumentMut = config.parse().unwrap_or_default();
        let used = VariableNames::of(&document);
        document.remove("upstreams");
        Ok(Self {
            settings: service::reread_settings()?,
            stored: stored.into_keys().collect(),
            used,
            reserved: VariableNames::of(&document),
            new_lines: String::new(),
        })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn is_set(&self, name: &str) -> bool {
        !matches!(self.settings.secret(name), Ok(None))
    }

    /// Checks whether a variable is the gateway's own, or one that was generated for a server. A
    /// host's file must not hand those out, and its tokens must not configure a built-in server.
    pub(crate) fn is_reserved(&self, name: &str) -> bool {
        let name = name.strip_suffix("_FILE").unwrap_or(name);
        let is_setting = regex!(
            r"(?x) ^(COUNTERSIGN|AGENT|DRUPAL|FEEDBACK|INTENT|LLM|OTEL|PROTOCOL|SLACK|WORKFLOWAI)_
                | ^(DATABASE_URL|OLLAMA_HOST|RUST_LOG)$"
        );
        is_setting.is_match(name) || name.starts_with(PREFIX) || self.reserved.contains(name)
    }

    /// Returns the settings with a stand-in for each of a table's variables that is not set.
    pub(super) fn with_stand_ins(&self) -> Settings {
        let unset = self.used.iter().filter(|name| !self.is_set(name));
        // A digit is valid as a host, a port and a path.
        unset.fold(self.settings.clone(), |settings, name| settings.with(name, "1"))
    }

    /// Replaces the values of a definition's secrets and variables, wherever `text` has them.
    pub(crate) fn redact(&self, text: &str, definition: &Definition) -> String {
        let values = definition.parts().filter_map(|part| match part {
            Part::Secret { value, .. } => Some(value.as_str()),
            Part::Variable(name) if !COMMON.contains(&name.as_str()) => self.settings.text(name),
            _ => None,
        });
        // A server's output arrives line by line, and one secret may contain another.
        let lines = values.flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty());
        let in_json = |line: &str| line.replace('\\', r"\\").replace('"', "\\\"");
        let mut forms: Vec<_> = lines.flat_map(|line| [line.to_owned(), in_json(line)]).collect();
        forms.sort_by_key(|form| Reverse(form.len()));
        forms.iter().fold(text.to_owned(), |text, form| hide(&text, form))
    }

    /// Returns the labels of a definition's secrets that are not the value of a variable in use.
    pub(super) fn new_secrets<'a>(&self, definition: &'a Definition) -> Vec<&'a str> {
        let is_in_use =
            |value: &str| self.used.iter().any(|name| self.settings.text(name) == Some(value));
        let labels = definition.parts().filter_map(|part| match part {
            Part::Secret { label, value } if !is_in_use(value) => Some(label.as_str()),
            _ => None,
        });
        labels.collect()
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
                    } else if !COMMON.contains(&name.as_str()) {
                        assigned.notes.push(self.keep_for_gateway(name));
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

    /// Copies a variable that only this shell has to `.env`, since a gateway without it would refuse
    /// the whole configuration. Returns a note on where the value is from.
    fn keep_for_gateway(&mut self, name: &str) -> String {
        if self.stored.contains(name) {
            return format!("it is given `{name}` from `{ENV_FILE}`");
        }
        match self.settings.text(name).filter(|value| !value.contains('\r')).map(str::to_owned) {
            Some(value) => {
                self.store(name, &value);
                format!("it is given `{name}`, which was copied from this shell to `{ENV_FILE}`")
            }
            None => format!("it is given `{name}`, which the gateway's environment needs too"),
        }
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

/// Replaces `secret` in `text`. A very short one is replaced only as a whole word.
fn hide(text: &str, secret: &str) -> String {
    if secret.len() >= 4 {
        return text.replace(secret, "***");
    }
    let hide_word = |word: &regex::Captures| match word.get_match().as_str() {
        word if word == secret => "***".to_owned(),
        word => word.to_owned(),
    };
    regex!(r"\w+").replace_all(text, hide_word).into_owned()
}
