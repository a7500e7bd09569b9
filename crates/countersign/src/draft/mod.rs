//! Additions to the configuration file and `.env`, which are held in memory until they are saved.

mod config_text;
mod namespaces;
mod text_file;
mod variables;

use std::{collections::BTreeSet, fs::File, path::Path};

use anyhow::{Context, ensure};
use config_text::ConfigText;
use countersign_gateway::{Candidate, Installation, Writes};
pub(crate) use namespaces::is_reserved;
use text_file::{Permissions, TextFile};
pub(crate) use variables::Variables;

use crate::{
    ask_rule::{self, AskFlag},
    definition::{Definition, extra_keys, is_same_server},
};

const NEW_FILE: &str =
    "# Countersign's configuration. A running gateway reloads it when it changes.\n";

const PER_PERSON: &str = "Each person gets their own process of a stdio server. To give them their own \
    files too, point the server at `${person.dir}`.";

/// The configuration file and `.env`, with the additions so far.
pub(crate) struct Draft<'a> {
    installation: &'a Installation,
    config_file: TextFile,
    config: ConfigText,
    env_file: TextFile,
    variables: Variables,
    /// The tables that stand for a server of this run, and so for no other.
    claimed: BTreeSet<String>,
    /// Whether people's processes of any new server will share its files.
    lacks_person_dir: bool,
    /// Whether the writes of any new server will need approval.
    asks: bool,
    /// Makes a second command wait, so that neither overwrites what the other adds.
    _lock: Option<File>,
}

/// Where an imported server belongs.
pub(crate) enum Place {
    /// A table that already describes it.
    Existing(String),
    /// A namespace that is not in use.
    Free(String),
}

/// A table that was added to a draft.
pub(crate) struct Added {
    /// The table by itself, as TOML.
    pub(crate) text: String,
    pub(crate) is_enabled: bool,
    /// The variables that it needs and that are not set.
    pub(crate) missing: Vec<String>,
    pub(crate) notes: Vec<String>,
}

impl<'a> Draft<'a> {
    /// Reads both files. Fails if the configuration is not valid.
    pub(crate) fn open(installation: &'a Installation) -> anyhow::Result<Self> {
        let path = installation.config_path();
        // Some file systems cannot lock a directory, and one command alone needs no lock.
        let directory = path.parent().and_then(|directory| File::open(directory).ok());
        let lock = directory.filter(|directory| directory.lock().is_ok());

        let config_file = TextFile::read(path)?;
        let env_file = TextFile::read(Path::new(service::ENV_FILE))?;
        let text = config_file.text().unwrap_or(NEW_FILE);
        let variables = Variables::read(text)?;
        installation
            .candidate(text, variables.settings())
            .context("the configuration must be valid before a server is added to it")?;
        Ok(Self {
            installation,
            config: ConfigText::parse(text)?,
            config_file,
            env_file,
            variables,
            claimed: BTreeSet::new(),
            lacks_person_dir: false,
            asks: false,
            _lock: lock,
        })
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    /// Gives up the draft, and its lock.
    pub(crate) fn into_variables(self) -> Variables {
        self.variables
    }

    /// Returns the origins at which hosts may know this gateway.
    pub(crate) async fn own_addresses(&self) -> anyhow::Result<Vec<String>> {
        self.candidate()?.own_addresses().await
    }

    /// Returns the namespace for `name`, and fails if a table has it.
    pub(crate) fn free_namespace(&self, name: &str) -> anyhow::Result<String> {
        let namespace = namespaces::candidates(name).next().unwrap_or_default();
        ensure!(
            self.config.upstream(&namespace).is_none(),
            "`{}` already has `[upstreams.{namespace}]`; choose another name, or remove that table",
            self.installation.config_path().display()
        );
        Ok(namespace)
    }

    /// Finds the place for an imported server. It leaves the `names` of the file's other servers
    /// free for them.
    pub(crate) fn place(
        &mut self,
        name: &str,
        definition: &Definition,
        names: &BTreeSet<&str>,
    ) -> anyhow::Result<Place> {
        let new = definition.table(|_| String::new())?;
        let mut candidates = namespaces::candidates(name)
            .filter(|namespace| namespace == name || !names.contains(namespace.as_str()))
            .filter(|namespace| !self.claimed.contains(namespace));
        let place = candidates.find_map(|namespace| match self.config.upstream(&namespace) {
            Some(table) => is_same_server(table, &new).then_some(Place::Existing(namespace)),
            None => Some(Place::Free(namespace)),
        });
        let place = place.context("every namespace for its name is taken; rename it")?;
        if let Place::Existing(namespace) = &place {
            self.claimed.insert(namespace.clone());
        }
        Ok(place)
    }

    /// Says how the existing table of an imported server differs from its definition.
    pub(crate) fn differences(&self, namespace: &str, definition: &Definition) -> Vec<String> {
        let table = self.config.upstream(namespace);
        let is_disabled = table.and_then(|table| table.get("enabled")?.as_bool()) == Some(false);
        let mut notes = Vec::new();
        if is_disabled {
            notes.push("its table has `enabled = false`".to_owned());
        }
        for label in self.variables.new_secrets(definition) {
            notes.push(format!(
                "this file has another `{label}`, and the one in use was kept; to have both, rename \
                 the server in the file"
            ));
        }
        if let (Some(table), Ok(new)) = (table, definition.table(|_| String::new())) {
            notes.extend(
                extra_keys(table, &new).iter().map(|key| format!("its table also has `{key}`")),
            );
        }
        notes
    }

    /// Adds a table under a free namespace. It is disabled if it needs a variable that is not set.
    /// After an error, the draft is as it was.
    pub(crate) fn add(
        &mut self,
        namespace: &str,
        definition: &Definition,
    ) -> anyhow::Result<Added> {
        let mut variables = self.variables.clone();
        let assigned = variables.assign(namespace, definition);
        let mut table =
            definition.table(|part| assigned.names.get(part).cloned().unwrap_or_default())?;
        // The gateway does not read a disabled table, so it is checked before it is disabled.
        let text = config_text::standalone(namespace, &table);
        if assigned.missing.is_empty() || !definition.has_variable_scheme() {
            self.installation.candidate_table(&text, &variables.with_stand_ins())?;
        }

        let is_enabled = definition.is_enabled && assigned.missing.is_empty();
        if !is_enabled {
            table.insert("enabled", toml_edit::value(false));
        }
        self.config.add(namespace, table)?;
        self.variables = variables;
        self.claimed.insert(namespace.to_owned());
        self.lacks_person_dir |= definition.lacks_person_dir();
        let notes = [definition.notes.clone(), assigned.notes].concat();
        Ok(Added { text, is_enabled, missing: assigned.missing, notes })
    }

    /// Adds the rule that a new server's writes ask, where that is wanted and makes the rules stricter.
    /// Returns a note on what will happen to them.
    pub(crate) fn guard_writes(
        &mut self,
        namespace: &str,
        flag: &AskFlag,
    ) -> anyhow::Result<String> {
        Ok(match self.candidate()?.writes_of(namespace) {
            Writes::Covered(label) if flag.no_ask => format!(
                "a rule ({label}) still covers its writes; to exempt them, put \"{namespace}_*\" in that rule's `except_tools`"
            ),
            Writes::Covered(label) => {
                self.asks = true;
                format!("a rule ({label}) already asks about its writes, or denies them")
            }
            Writes::DeniedByDefault => {
                "the default is `deny`, so no rule was added; write one for the tools that you want"
                    .to_owned()
            }
            Writes::Uncovered if flag.no_ask => "no rule was added for its writes".to_owned(),
            Writes::Uncovered => {
                self.config.add_rule(ask_rule::for_server(namespace))?;
                self.asks = true;
                format!(
                    "a new rule ({}) asks for approval of its writes",
                    ask_rule::name_for(namespace)
                )
            }
        })
    }

    /// Checks the result, and replaces the files. Returns what the operator should know about it.
    pub(crate) fn save(self) -> anyhow::Result<Vec<String>> {
        self.candidate().context("nothing was written, because the result would not load")?;
        let mut advice = Vec::from_iter(self.lacks_person_dir.then(|| PER_PERSON.to_owned()));
        advice.extend(self.asks.then(|| ask_rule::ADVICE.to_owned()));
        let config = self.config_file.stage(self.config.text(), Permissions::Keep)?;
        // The variables come first, since a running gateway reloads when the configuration changes.
        if let Some(text) = self.variables.appended_to(self.env_file.text().unwrap_or_default()) {
            let here = std::env::current_dir()?;
            self.env_file.stage(&text, Permissions::OwnerOnly)?.commit()?;
            if self.installation.config_path().parent() != Some(&here) {
                advice.push(format!(
                    "The gateway reads `.env` from its working directory, so start it in `{}`.",
                    here.display()
                ));
            }
        }
        config.commit()?;
        Ok(advice)
    }

    fn candidate(&self) -> anyhow::Result<Candidate<'a>> {
        self.installation.candidate(self.config.text(), self.variables.settings())
    }
}
