//! Guards against ask and deny rules being lost by accident or without notice.

use std::sync::Arc;

use anyhow::ensure;
use store::Database;

use crate::{
    audit::{Audit, Entry, Outcome},
    auth::gateway_profile,
    config::{Config, Restriction, Source},
    db::secrets,
};

const NO_SETTINGS: &str = "to run with no settings, put a comment in it, such as `# none`";

/// Fails if a reload would replace a configuration with an empty file.
pub(crate) fn check_reload(old: &Source, new: &Source) -> anyhow::Result<()> {
    ensure!(
        !new.is_empty() || old.is_empty(),
        "`{}` is empty; write it again, or, {NO_SETTINGS}",
        new.path().display()
    );
    Ok(())
}

/// Fails if the file is empty at start-up and had ask or deny rules when it was last in force.
/// Otherwise returns the labels of the rules that it has lost since.
pub(crate) async fn check_start(
    database: &Database,
    config: &Config,
) -> anyhow::Result<Vec<String>> {
    let Some(stored) = secrets::get(database, &key(config)).await? else { return Ok(Vec::new()) };
    let earlier: Vec<Restriction> = serde_json::from_str(&stored)?;
    let ended = config.ended(earlier);
    ensure!(
        !config.source.is_empty(),
        "`{}` is empty or missing, and it had ask or deny rules ({}); restore it, or, {NO_SETTINGS}",
        config.source.path().display(),
        ended.join(", ")
    );
    Ok(ended)
}

/// Stores which ask and deny rules are now in force, for [`check_start`].
pub(crate) async fn remember(database: &Database, config: &Config) -> store::Result<()> {
    let (name, restrictions) = (key(config), config.restrictions());
    if restrictions.is_empty() {
        secrets::remove(database, &name).await
    } else {
        secrets::set(database, &name, wire::raw(&restrictions).get()).await
    }
}

/// Returns the name under which a file's rules are stored, since one data directory can serve
/// several files. The file itself may be a link that is swapped, so only its directory is resolved.
fn key(config: &Config) -> String {
    let (path, directory) = (config.source.path(), config.source.directory());
    let resolved = directory.canonicalize().ok().zip(path.file_name());
    let path = resolved.map_or_else(|| path.to_owned(), |(directory, name)| directory.join(name));
    format!("rules of {}", path.display())
}

/// Warns of the rules that a new configuration has ended, and gives each a row in the audit.
pub(crate) fn report_ended(audit: &Arc<Audit>, labels: &[String]) {
    if labels.is_empty() {
        return;
    }
    tracing::warn!(
        "the configuration has removed or changed these ask or deny rules: {}",
        labels.join(", ")
    );
    for label in labels {
        let mut entry = Entry::action(audit, &gateway_profile(), "config/reload");
        entry.rule(Some(label));
        entry.end(Outcome::Ok, Some(&format!("the rule ({label}) was removed or changed")));
    }
}
