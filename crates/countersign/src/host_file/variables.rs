//! The hosts' `${…}` syntax.

use std::{
    collections::BTreeSet,
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
};

use regex::regex;
use serde_json::Value;

use super::Entry;
use crate::{
    definition::{Part, Template, is_variable_name},
    draft::Variables,
};

/// Translates the variables of one entry into the configuration's.
pub(super) struct Resolver<'a> {
    entry: &'a Entry,
    pub(super) variables: &'a Variables,
    /// The entry's project, or else the working directory.
    pub(super) directory: PathBuf,
    pub(super) notes: BTreeSet<String>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(entry: &'a Entry, variables: &'a Variables) -> anyhow::Result<Self> {
        let directory = entry.workspace.clone().map_or_else(std::env::current_dir, Ok)?;
        Ok(Self { entry, variables, directory, notes: BTreeSet::new() })
    }

    pub(super) fn value(&mut self, text: &str) -> anyhow::Result<Template> {
        let template = Template::parse(text, |inside| self.resolve(inside))?;
        if template.outline().contains("${") {
            self.notes.insert("a `${…}` that is no known variable was kept as text".to_owned());
        }
        Ok(template)
    }

    /// Translates an argument. A `${NAME}` that the entry's `env` defines is left for the server
    /// to expand, which is how `mcp-remote` is told to send a header.
    pub(super) fn argument(&mut self, text: &str) -> anyhow::Result<Template> {
        let env = self.entry.json.get("env");
        Template::parse(text, |inside| {
            let own = env.and_then(|env| env.get(inside)?.as_str());
            let is_own = own.is_some_and(|value| !value.contains(&format!("${{{inside}}}")));
            if is_own { None } else { self.resolve(inside) }
        })
    }

    /// Translates a path, which may start with `~`.
    pub(super) fn path(&mut self, text: &str) -> anyhow::Result<Template> {
        self.value(&regex!(r"^~($|[/\\])").replace(text, "$${userHome}$1"))
    }

    fn resolve(&mut self, inside: &str) -> Option<Part> {
        let path = |path: &Path| Some(Part::Text(path.to_str()?.to_owned()));
        match (inside, inside.split_once(':')) {
            ("person.dir", _) => Some(Part::PersonDir),
            ("/" | "pathSeparator", _) => Some(Part::Text(MAIN_SEPARATOR_STR.to_owned())),
            ("userHome", _) => path(&std::env::home_dir()?),
            ("workspaceFolder" | "workspaceRoot" | "cwd" | "CLAUDE_PROJECT_DIR", _) => {
                path(self.workspace())
            }
            ("workspaceFolderBasename", _) => path(self.workspace().file_name()?.as_ref()),
            (name, None) | (_, Some(("env", name))) if is_variable_name(name) => {
                Some(self.variable(name, None))
            }
            (_, Some((name, rest))) if is_variable_name(name) && rest.starts_with('-') => {
                Some(self.variable(name, rest.strip_prefix('-')))
            }
            (_, Some(("input", id))) => Some(self.input(id)),
            (_, Some(("command" | "config" | "workspaceFolder", label))) => Some(Part::Missing {
                label: label.to_owned(),
                description: format!("the editor's `${{{inside}}}`"),
            }),
            _ => None,
        }
    }

    fn workspace(&mut self) -> &Path {
        if self.entry.workspace.is_none() {
            let directory = self.directory.display();
            self.notes
                .insert(format!("the file is in no project, so `{directory}` stands for one"));
        }
        &self.directory
    }

    fn variable(&mut self, name: &str, default: Option<&str>) -> Part {
        let is_own = self.variables.is_reserved(name);
        match default {
            Some(default) if is_own || !self.variables.is_set(name) => {
                self.notes.insert(format!("the default of `{name}` was used"));
                Part::Text(default.to_owned())
            }
            _ if is_own => Part::Missing {
                label: name.to_owned(),
                description: format!(
                    "in place of `{name}`, a name that Countersign keeps for itself"
                ),
            },
            _ => Part::Variable(name.to_owned()),
        }
    }

    fn input(&mut self, id: &str) -> Part {
        let input = self.entry.inputs.iter().find(|input| input.get("id") == Some(&id.into()));
        let text = |key| input.and_then(|input| input.get(key)?.as_str());
        let is_password = input.and_then(|input| input.get("password")) == Some(&Value::Bool(true));
        let label = id.to_owned();
        let Some(default) = text("default").map(str::trim).filter(|text| !text.is_empty()) else {
            let description = text("description").unwrap_or(id).to_owned();
            return Part::Missing { label, description };
        };
        self.notes.insert(format!("the default of the input `{id}` was used"));
        if is_password && !default.contains(char::is_control) {
            Part::Secret { label, value: default.to_owned() }
        } else {
            Part::Text(default.to_owned())
        }
    }
}
