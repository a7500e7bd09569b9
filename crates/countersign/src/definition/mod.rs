//! A server as `add` or a host's file describes it, before it is a table in the configuration.

mod memory;
mod secrets;
mod table;
mod template;
mod url;

use std::collections::BTreeMap;

pub(crate) use table::{extra_keys, is_same_server};
pub(crate) use template::{Part, Template, is_variable_name};

/// How to reach one server. It has no `Debug`, because it holds secrets.
#[derive(Clone, PartialEq)]
pub(crate) struct Definition {
    pub(crate) target: Target,
    pub(crate) is_enabled: bool,
    /// What the operator should know about how it was carried over.
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Target {
    Http(Http),
    Command(Command),
}

/// A server at a URL.
#[derive(Clone, PartialEq)]
pub(crate) struct Http {
    pub(crate) url: Template,
    pub(crate) headers: BTreeMap<String, Template>,
    pub(crate) ca_file: Option<Template>,
    /// Whether each person connects their own account.
    pub(crate) takes_oauth: bool,
}

/// A stdio server.
#[derive(Clone, PartialEq)]
pub(crate) struct Command {
    pub(crate) program: Template,
    pub(crate) args: Vec<Template>,
    pub(crate) env: BTreeMap<String, Template>,
    pub(crate) cwd: Option<Template>,
    pub(crate) is_shared: bool,
}

impl Definition {
    /// Adapts `target` to the gateway, and marks its secrets.
    pub(crate) fn new(mut target: Target, mut notes: Vec<String>) -> anyhow::Result<Self> {
        match &mut target {
            Target::Http(http) => {
                notes.extend(url::move_userinfo_to_header(http)?);
                secrets::mark_in_argument(&mut http.url, "");
                for (name, value) in &mut http.headers {
                    secrets::mark_in_value(value, name);
                }
            }
            Target::Command(command) => {
                notes.extend(memory::keep_notes_private(command));
                let mut previous = String::new();
                for word in [&mut command.program].into_iter().chain(&mut command.args) {
                    secrets::mark_in_argument(word, &previous);
                    previous = word.outline();
                }
                for (name, value) in &mut command.env {
                    secrets::mark_in_value(value, name);
                }
            }
        }
        Ok(Self { target, is_enabled: true, notes })
    }

    /// Checks whether each person gets a process of it, but no directory of their own.
    pub(crate) fn lacks_person_dir(&self) -> bool {
        matches!(&self.target, Target::Command(command) if !command.is_shared)
            && !self.parts().any(|part| *part == Part::PersonDir)
    }

    /// Checks whether its URL starts with a variable.
    pub(crate) fn has_variable_scheme(&self) -> bool {
        matches!(&self.target, Target::Http(http) if http.url.outline().starts_with(template::PLACEHOLDER))
    }

    /// Checks whether it is the MCP endpoint at one of these origins, or a bridge to it.
    pub(crate) fn points_at(&self, origins: &[String]) -> bool {
        let candidates = match &self.target {
            Target::Http(http) => std::slice::from_ref(&http.url),
            Target::Command(command) => &command.args,
        };
        candidates
            .iter()
            .any(|value| origins.iter().any(|origin| url::is_endpoint_of(&value.outline(), origin)))
    }

    /// Returns the parts of all its values.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        let values: Vec<_> = match &self.target {
            Target::Http(Http { url, headers, ca_file, .. }) => {
                [url].into_iter().chain(headers.values()).chain(ca_file).collect()
            }
            Target::Command(Command { program, args, env, cwd, .. }) => {
                [program].into_iter().chain(args).chain(env.values()).chain(cwd).collect()
            }
        };
        values.into_iter().flat_map(Template::parts)
    }
}
