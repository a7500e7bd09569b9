//! `countersign person export` and `erase`.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::anyhow;
use countersign_gateway::{
    Installation, Stores,
    personal_data::{self, UpstreamReply},
};
use identity::Profile;
use serde_json::json;
use store::{Owner, PersonalData, PrivacyRequest, Report};

use crate::{
    output::{self, escape},
    person::revoke_upstream,
    servers::BUILT_IN,
};

const NOTHING: &str = "nothing found";

/// A request to export or erase one person's data.
pub(crate) struct DataRequest {
    pub(crate) installation: Installation,
    pub(crate) stores: Stores,
    pub(crate) person: Profile,
}

/// What each part and upstream answered, by its name.
#[derive(Default)]
struct Results {
    reports: BTreeMap<String, Report>,
    /// Upstreams that keep their own data.
    not_covered: Vec<String>,
    failures: BTreeMap<String, anyhow::Error>,
}

impl DataRequest {
    pub(crate) async fn export(&self) -> anyhow::Result<ExitCode> {
        let results = self.run_everywhere(&PrivacyRequest::Export).await?;
        let data: BTreeMap<_, _> =
            results.reports.iter().map(|(part, report)| (part, &report.rows)).collect();
        let export = json!({
            "realm": self.person.realm,
            "subject": self.person.subject,
            "exported_at": format!("{:.0}", jiff::Timestamp::now()),
            "data": data,
            "not_covered": results.not_covered,
            "failed": results.failures.keys().collect::<Vec<_>>(),
        });
        self.stores.audit.record("person_export", &self.person, "").await?;
        output::print(format!("{export:#}"))?;
        Ok(results.report_failures(&self.person.realm))
    }

    pub(crate) async fn erase(&self, dry_run: bool) -> anyhow::Result<ExitCode> {
        let pseudonym = format!("erased-{}", uuid::Uuid::new_v4().simple());
        let privacy_request = if dry_run {
            PrivacyRequest::Count
        } else {
            PrivacyRequest::Erase { pseudonym: pseudonym.clone() }
        };
        let results = self.run_everywhere(&privacy_request).await?;
        if !dry_run {
            revoke_upstream(&self.installation, &self.stores).await;
            let pseudonymous = Profile { subject: pseudonym, ..self.person.clone() };
            let failed: Vec<_> =
                results.failures.keys().map(|part| format!("{part} failed")).collect();
            self.stores.audit.record("person_erase", &pseudonymous, &failed.join(", ")).await?;
        }

        let Profile { realm, subject, .. } = &self.person;
        output::print(escape(&if dry_run {
            format!("Nothing is changed. Erasing `{subject}` of {realm} would leave:")
        } else if !results.failures.is_empty() {
            format!("Erased only some of `{subject}` of {realm}:")
        } else if results.reports.values().all(|report| summary(report) == NOTHING) {
            format!("Nothing is stored about `{subject}` of {realm}. Check the subject in `audit`.")
        } else {
            format!("Erased `{subject}` of {realm}:")
        }))?;
        for (part, report) in &results.reports {
            output::print(escape(&format!("  {part}: {}", summary(report))))?;
        }
        output::print("\nWhat remains elsewhere:")?;
        for (part, report) in &results.reports {
            for sentence in &report.remains {
                output::print(escape(&format!("  {part}: {sentence}")))?;
            }
        }
        for namespace in &results.not_covered {
            output::print(format!(
                "  {namespace}: Whatever this upstream has kept of their calls."
            ))?;
        }
        if !self.stores.auth.blocks.is_blocked(&Owner::of(&self.person)).await? {
            output::print(
                "\nThey can still sign in, and use any token that Clients did not list, such as another issuer's. `person block` ends that.",
            )?;
        }
        Ok(results.report_failures(&self.person.realm))
    }

    /// Runs `privacy_request` in every server and then in the gateway. A server that is configured as an
    /// upstream is asked over HTTP. Any other has its database opened here, even if it is off.
    async fn run_everywhere(&self, privacy_request: &PrivacyRequest) -> anyhow::Result<Results> {
        let mut results = Results::default();
        for (namespace, outcome) in
            personal_data::run_in_upstreams(&self.installation, &self.person, privacy_request)
                .await?
        {
            let is_ours = BUILT_IN.iter().any(|server| server.namespace == namespace);
            match outcome {
                UpstreamReply::Done(report) => results.add(&namespace, Ok(report)),
                UpstreamReply::Failed(error) => results.add(&namespace, Err(error)),
                UpstreamReply::Refused(why) if is_ours => {
                    results.add(&namespace, Err(anyhow!(why)));
                }
                UpstreamReply::Refused(_) | UpstreamReply::NotOffered => {
                    results.not_covered.push(namespace);
                }
            }
        }
        for server in BUILT_IN {
            if !results.reports.contains_key(server.namespace)
                && !results.failures.contains_key(server.namespace)
                && let Some(outcome) =
                    self.run_in_part(server.data, privacy_request).await.transpose()
            {
                results.add(server.namespace, outcome);
            }
        }
        let person = Owner::of(&self.person);
        results.add(
            "gateway",
            personal_data::run_in_gateway(&self.stores, &person, privacy_request).await,
        );
        // After their tokens are revoked, so that no call starts a process again.
        self.run_in_person_dirs(privacy_request, &mut results).await;
        Ok(results)
    }

    async fn run_in_person_dirs(&self, privacy_request: &PrivacyRequest, results: &mut Results) {
        let Self { installation, stores, person } = self;
        match personal_data::run_in_person_dirs(installation, stores, person, privacy_request).await
        {
            Ok(reports) => {
                for (namespace, files) in reports {
                    results.not_covered.retain(|other| *other != namespace);
                    // A built-in server may have had the same namespace.
                    let report = results.reports.entry(namespace).or_default();
                    report.rows.extend(files.rows);
                    report.deleted.extend(files.deleted);
                    report.remains.extend(files.remains);
                }
            }
            Err(error) => results.add("person.dir", Err(error)),
        }
    }

    /// Runs `privacy_request` on a part's database. Returns `None` if the part has never run here.
    async fn run_in_part(
        &self,
        part: &store::Part,
        privacy_request: &PrivacyRequest,
    ) -> anyhow::Result<Option<Report>> {
        let location = self.installation.location();
        if part.stored_version(location).await?.is_none() {
            return Ok(None);
        }
        let (database, Profile { realm, subject, .. }) =
            (&part.open(location).await?, &self.person);
        let report = PersonalData { part, database, realm, subject }.run(privacy_request).await;
        database.close().await;
        report.map(Some)
    }
}

impl Results {
    fn add(&mut self, part: &str, outcome: anyhow::Result<Report>) {
        match outcome {
            Ok(report) => drop(self.reports.insert(part.to_owned(), report)),
            Err(error) => drop(self.failures.insert(part.to_owned(), error)),
        }
    }

    fn report_failures(&self, realm: &str) -> ExitCode {
        for (part, error) in &self.failures {
            output::print_stderr(escape(&format!(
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
