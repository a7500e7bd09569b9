//! Exporting and erasing what stdio servers keep for a person: their `${person.dir}` and their
//! processes.

use std::{collections::BTreeMap, path::Path};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use identity::Profile;
use serde_json::{Map, Value};
use store::{PrivacyRequest, Report};
use walkdir::{DirEntry, WalkDir};

use super::{Installation, Stores};
use crate::{
    auth::{REVOCATION_POLL, announce_erasure},
    config::{Namespace, Target},
    upstream::PersonId,
};

/// The name under which a report has the files.
const TABLE: &str = "person_dir";

/// Runs `privacy_request` on a person's directories. Returns a report for each upstream that has
/// one or is given one.
pub async fn run_in_person_dirs(
    installation: &Installation,
    stores: &Stores,
    person: &Profile,
    privacy_request: &PrivacyRequest,
) -> anyhow::Result<BTreeMap<String, Report>> {
    let (directories, person) = (installation.person_dirs(), PersonId::of(person));
    let (mut reports, mut has_processes) = (BTreeMap::new(), false);
    let upstreams = installation.config()?.upstreams;
    let has_upstreams = !upstreams.is_empty();
    for (Namespace(namespace), upstream) in upstreams {
        if let Target::Command(target) = upstream.target {
            has_processes |= !target.shared;
            reports.extend(target.uses_person_dir().then(|| (namespace, Report::default())));
        }
    }
    for (namespace, directory) in
        directories.list(&person).context("cannot list their directories")?
    {
        let report = report_on(&directory, privacy_request);
        reports.insert(
            namespace,
            report.with_context(|| format!("cannot read `{}`", directory.display()))?,
        );
    }
    for report in reports.values_mut() {
        report.remains.push("Whatever this upstream has kept outside `${person.dir}`.".into());
    }

    if matches!(privacy_request, PrivacyRequest::Erase { .. }) {
        if has_upstreams || !reports.is_empty() {
            announce_erasure(&stores.database, person.as_str()).await?;
        }
        if has_processes {
            // By then no running replica hands out their process, which has their data in memory.
            tokio::time::sleep(REVOCATION_POLL.mul_f32(1.5)).await;
        }
        directories.remove(&person, None).await.context("cannot delete their directories")?;
    }
    Ok(reports)
}

fn report_on(directory: &Path, privacy_request: &PrivacyRequest) -> anyhow::Result<Report> {
    // Links are not followed, since one could lead to another person's files.
    let entries = WalkDir::new(directory).follow_root_links(false).sort_by_file_name();
    let mut files: Vec<_> = match privacy_request {
        PrivacyRequest::Export => entries.into_iter().collect::<Result<_, _>>()?,
        // A file that vanishes while they are counted is no reason to keep the others.
        _ => entries.into_iter().flatten().collect(),
    };
    files.retain(|entry| entry.file_type().is_file());

    let mut report = Report::default();
    match privacy_request {
        _ if files.is_empty() => {}
        PrivacyRequest::Export => {
            let rows = files.iter().map(|file| exported(directory, file));
            report.rows.insert(TABLE.into(), rows.collect::<anyhow::Result<_>>()?);
        }
        PrivacyRequest::Count | PrivacyRequest::Erase { .. } => {
            report.deleted.insert(TABLE.into(), files.len().try_into()?);
        }
    }
    Ok(report)
}

/// A file's `path`, and its content as `text` or else as `base64`.
fn exported(directory: &Path, file: &DirEntry) -> anyhow::Result<Map<String, Value>> {
    let path = file.path().strip_prefix(directory)?.display().to_string();
    let (form, content) = match String::from_utf8(std::fs::read(file.path())?) {
        Ok(text) => ("text", text),
        Err(binary) => ("base64", BASE64_STANDARD.encode(binary.as_bytes())),
    };
    Ok(Map::from_iter([("path".into(), path.into()), (form.into(), content.into())]))
}
