//! `countersign import`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::ensure;
use countersign_gateway::{Installation, InstallationFlags};

use crate::{
    ask_rule::{self, AskFlag},
    definition::Definition,
    draft::{self, Draft, Place},
    host_file::{self, Entry},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Import {
    /// The host's file, such as `claude_desktop_config.json`, `.mcp.json` or `.vscode/mcp.json`
    file: PathBuf,
    #[command(flatten)]
    ask: AskFlag,
    #[command(flatten)]
    installation: InstallationFlags,
}

/// One run of the command.
struct Importer<'a> {
    draft: Draft<'a>,
    config_directory: &'a Path,
    own_addresses: Vec<String>,
    ask: &'a AskFlag,
    /// The namespaces that some server has had before.
    reviewed: Vec<String>,
    /// The names of all the file's servers.
    names: BTreeSet<&'a str>,
    /// Each server so far, with its name and namespace. Several projects may have the same one.
    placed: Vec<(&'a str, Definition, String)>,
}

/// What happened to one entry.
struct Report {
    outcome: Outcome,
    summary: String,
    notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Added,
    Disabled,
    Present,
    Skipped,
    Failed,
}

impl Import {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let installation = Installation::locate(&self.installation)?;
        let config_path = installation.config_path();
        let entries = host_file::read(&self.file)?;
        let draft = Draft::open(&installation)?;
        let mut importer = Importer {
            own_addresses: draft.own_addresses().await?,
            draft,
            ask: &self.ask,
            reviewed: installation.reviewed_namespaces().await?,
            config_directory: config_path.parent().unwrap_or(config_path),
            names: entries.iter().map(|entry| entry.name.as_str()).collect(),
            placed: Vec::new(),
        };
        let reports: Vec<_> = entries.iter().map(|entry| importer.report(entry)).collect();

        let count = |outcome| reports.iter().filter(|report| report.outcome == outcome).count();
        let added = count(Outcome::Added) + count(Outcome::Disabled);
        let advice = if added > 0 { importer.draft.save()? } else { Vec::new() };
        for report in &reports {
            report.print()?;
        }
        let (total, path) = (entries.len(), config_path.display());
        let servers = if total == 1 { "server" } else { "servers" };
        output::print(format!("\nAdded {added} of {total} {servers} to `{path}`."))?;
        if added > 0 {
            output::print("None was started; `countersign doctor` tries each one.")?;
        }
        advice.iter().try_for_each(output::print)?;
        let failed = count(Outcome::Failed);
        ensure!(
            failed == 0,
            "{failed} of {total} could not be imported; fix or remove what is marked FAILED, and \
             import the file again"
        );
        Ok(ExitCode::SUCCESS)
    }
}

impl<'a> Importer<'a> {
    fn report(&mut self, entry: &'a Entry) -> Report {
        self.import(entry).unwrap_or_else(|error| Report {
            outcome: Outcome::Failed,
            summary: format!("{}: {error:#}", entry.name),
            notes: Vec::new(),
        })
    }

    fn import(&mut self, entry: &'a Entry) -> anyhow::Result<Report> {
        let name = entry.name.as_str();
        let definition = entry.definition(self.draft.variables(), self.config_directory)?;
        if definition.points_at(&self.own_addresses) {
            let summary = format!("{name}: it is this gateway");
            return Ok(Report { outcome: Outcome::Skipped, summary, notes: Vec::new() });
        }

        let twin =
            self.placed.iter().find(|(other, same, _)| *other == name && *same == definition);
        let place = match twin {
            Some((_, _, namespace)) => Place::Existing(namespace.clone()),
            None => self.draft.place(name, &definition, &self.names)?,
        };
        let (outcome, notes, namespace) = match place {
            Place::Existing(namespace) => {
                (Outcome::Present, self.draft.differences(&namespace, &definition), namespace)
            }
            Place::Free(namespace) => {
                let (outcome, notes) = self.add(name, &namespace, &definition)?;
                (outcome, notes, namespace)
            }
        };
        let summary = format!("{name} as `{namespace}`");
        self.placed.push((name, definition, namespace));
        Ok(Report { outcome, summary, notes })
    }

    fn add(
        &mut self,
        name: &str,
        namespace: &str,
        definition: &Definition,
    ) -> anyhow::Result<(Outcome, Vec<String>)> {
        let added = self.draft.add(namespace, definition)?;
        let mut notes = added.notes;
        if draft::is_reserved(name) {
            notes.insert(0, format!("`{name}` is the name of a part of Countersign"));
        }
        if !added.missing.is_empty() {
            let missing = added.missing.join(" and ");
            notes.push(format!("put {missing} in `.env`, then remove `enabled = false`"));
        }
        notes.push(self.draft.guard_writes(namespace, self.ask)?);
        if self.reviewed.iter().any(|known| known == namespace) {
            notes.push(ask_rule::reuse_note(namespace));
        }
        Ok((if added.is_enabled { Outcome::Added } else { Outcome::Disabled }, notes))
    }
}

impl Report {
    fn print(&self) -> std::io::Result<()> {
        let mark = match self.outcome {
            Outcome::Added => "added",
            Outcome::Disabled => "disabled",
            Outcome::Present => "present",
            Outcome::Skipped => "skipped",
            Outcome::Failed => "FAILED",
        };
        output::print(format!("{mark:8}  {}", output::escape(&self.summary)))?;
        let print_note =
            |note: &String| output::print(format!("{:10}- {}", "", output::escape(note)));
        self.notes.iter().try_for_each(print_note)
    }
}
