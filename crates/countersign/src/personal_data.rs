//! `countersign person export` and `erase`.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::anyhow;
use countersign_gateway::{
    Installation, Stores,
    personal_data::{self, UpstreamReply},
};
use identity::Profile;
use serde_json::json;
use store::{Errand, Owner, PersonalData, Report};

use crate::{
    output::{self, inert},
    servers::BUILT_IN,
};

const NOTHING: &str = "nothing found";

/// One person, and the installation that knows them.
pub(crate) struct Case {
    pub(crate) installation: Installation,
    pub(crate) stores: Stores,
    pub(crate) person: Profile,
}

#[derive(Default)]
struct Findings {
    reports: BTreeMap<String, Report>,
    /// Upstreams that keep their own data.
    not_covered: Vec<String>,
    failures: BTreeMap<String, anyhow::Error>,
}

impl Case {
    pub(crate) async fn export(&self) -> anyhow::Result<ExitCode> {
        let findings = self.visit_all(&Errand::Export).await?;
        let data: BTreeMap<_, _> =
            findings.reports.iter().map(|(part, report)| (part, &report.rows)).collect();
        let export = json!({
            "realm": self.person.realm,
            "subject": self.person.subject,
            "exported_at": format!("{:.0}", jiff::Timestamp::now()),
            "data": data,
            "not_covered": findings.not_covered,
            "failed": findings.failures.keys().collect::<Vec<_>>(),
        });
        self.stores.audit.record("person_export", &self.person, "").await?;
        output::print(format!("{export:#}"))?;
        Ok(findings.conclude(&self.person.realm))
    }

    pub(crate) async fn erase(&self, dry_run: bool) -> anyhow::Result<ExitCode> {
        let pseudonym = format!("erased-{}", uuid::Uuid::new_v4().simple());
        let errand =
            if dry_run { Errand::Count } else { Errand::Erase { pseudonym: pseudonym.clone() } };
        let findings = self.visit_all(&errand).await?;
        if !dry_run {
            let stand_in = Profile { subject: pseudonym, ..self.person.clone() };
            let failed: Vec<_> =
                findings.failures.keys().map(|part| format!("{part} failed")).collect();
            self.stores.audit.record("person_erase", &stand_in, &failed.join(", ")).await?;
        }

        let Profile { realm, subject, .. } = &self.person;
        output::print(inert(&if dry_run {
            format!("Nothing is changed. Erasing `{subject}` of {realm} would leave:")
        } else if !findings.failures.is_empty() {
            format!("Erased only some of `{subject}` of {realm}:")
        } else if findings.reports.values().all(|report| summary(report) == NOTHING) {
            format!("Nothing is stored about `{subject}` of {realm}. Check the subject in `audit`.")
        } else {
            format!("Erased `{subject}` of {realm}:")
        }))?;
        for (part, report) in &findings.reports {
            output::print(inert(&format!("  {part}: {}", summary(report))))?;
        }
        output::print("\nWhat remains elsewhere:")?;
        for (part, report) in &findings.reports {
            for sentence in &report.remains {
                output::print(inert(&format!("  {part}: {sentence}")))?;
            }
        }
        for namespace in &findings.not_covered {
            output::print(format!(
                "  {namespace}: Whatever this upstream has kept of their calls."
            ))?;
        }
        if !self.stores.auth.blocks.is_blocked(&Owner::of(&self.person)).await? {
            output::print(
                "\nThey can still sign in, and use any token that Clients did not list, such as another issuer's. `person block` ends that.",
            )?;
        }
        Ok(findings.conclude(&self.person.realm))
    }

    /// A server that is configured as an upstream is asked. Any other is opened here, even if it is off.
    async fn visit_all(&self, errand: &Errand) -> anyhow::Result<Findings> {
        let mut findings = Findings::default();
        for (namespace, outcome) in
            personal_data::run_in_upstreams(&self.installation, &self.person, errand).await?
        {
            let is_ours = BUILT_IN.iter().any(|server| server.namespace == namespace);
            match outcome {
                UpstreamReply::Done(report) => findings.note(&namespace, Ok(report)),
                UpstreamReply::Failed(error) => findings.note(&namespace, Err(error)),
                UpstreamReply::Refused(why) if is_ours => {
                    findings.note(&namespace, Err(anyhow!(why)))
                }
                UpstreamReply::Refused(_) | UpstreamReply::NotOffered => {
                    findings.not_covered.push(namespace)
                }
            }
        }
        for server in BUILT_IN {
            if !findings.reports.contains_key(server.namespace)
                && !findings.failures.contains_key(server.namespace)
                && let Some(outcome) = self.visit(server.data, errand).await.transpose()
            {
                findings.note(server.namespace, outcome);
            }
        }
        let person = Owner::of(&self.person);
        findings
            .note("gateway", personal_data::run_in_gateway(&self.stores, &person, errand).await);
        Ok(findings)
    }

    /// `None` for a part that has never run here.
    async fn visit(&self, part: &store::Part, errand: &Errand) -> anyhow::Result<Option<Report>> {
        let location = self.installation.location();
        if part.stored_version(location).await?.is_none() {
            return Ok(None);
        }
        let (database, Profile { realm, subject, .. }) =
            (&part.open(location).await?, &self.person);
        let report = PersonalData { part, database, realm, subject }.run(errand).await;
        database.close().await;
        report.map(Some)
    }
}

impl Findings {
    fn note(&mut self, part: &str, outcome: anyhow::Result<Report>) {
        match outcome {
            Ok(report) => drop(self.reports.insert(part.to_owned(), report)),
            Err(error) => drop(self.failures.insert(part.to_owned(), error)),
        }
    }

    fn conclude(&self, realm: &str) -> ExitCode {
        for (part, error) in &self.failures {
            output::remark(inert(&format!(
                "error: `{part}` is not done: {error:#}. When it works, run this again with `--realm {realm}`."
            )));
        }
        output::exit_code(self.failures.is_empty())
    }
}

fn summary(report: &Report) -> String {
    let kinds = [
        ("deleted", &report.deleted),
        ("pseudonymised", &report.pseudonymised),
        ("kept", &report.kept),
    ];
    let counts = kinds.into_iter().flat_map(|(verb, tables)| {
        tables.iter().map(move |(table, count)| format!("{count} in {table} {verb}"))
    });
    counts.reduce(|all, next| format!("{all}, {next}")).unwrap_or(NOTHING.into())
}
