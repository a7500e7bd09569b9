//! Keeping ask and deny rules from ending by accident, or in silence.

use std::sync::Arc;

use anyhow::ensure;
use identity::{GATEWAY_ISSUER, Profile};
use store::{Database, Row, Sql};

use crate::{
    audit::{Audit, Entry, Outcome},
    config::{Config, Restriction, Source},
};

const NO_SETTINGS: &str = "to run with no settings, put a comment in it, such as `# none`";

/// A reload never takes an empty file in place of another.
pub(crate) fn check_reload(old: &Source, new: &Source) -> anyhow::Result<()> {
    ensure!(
        !new.is_empty() || old.is_empty(),
        "`{}` is empty; write it again, or, {NO_SETTINGS}",
        new.path().display()
    );
    Ok(())
}

/// Nor does a start, where the file had ask or deny rules when it was last in force. Gives the labels
/// of those that the file has lost since.
pub(crate) async fn check_start(
    database: &Database,
    config: &Config,
) -> anyhow::Result<Vec<String>> {
    let select = Sql::new("SELECT value FROM secrets WHERE name = ?").bind(&key(config));
    let Some(row) = database.read(select).await?.pop() else { return Ok(Vec::new()) };
    let earlier: Vec<Restriction> = serde_json::from_str(&row.try_get::<String, _>("value")?)?;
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
    let change = if restrictions.is_empty() {
        Sql::new("DELETE FROM secrets WHERE name = ?").bind(&name)
    } else {
        let value = wire::raw(&restrictions);
        Sql::insert("secrets", [("name", (&name).into()), ("value", value.get().into())])
            .push("ON CONFLICT (name) DO UPDATE SET value = excluded.value")
    };
    database.write(change).await.map(drop)
}

/// One data directory can serve several files. The file itself may be a link that is swapped, so only
/// its directory is resolved.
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
    let gateway =
        Profile { realm: GATEWAY_ISSUER.into(), subject: "gateway".into(), ..Profile::default() };
    for label in labels {
        let mut entry = Entry::action(audit, &gateway, "config/reload");
        entry.rule(Some(label));
        entry.end(Outcome::Ok, Some(&format!("the rule ({label}) was removed or changed")));
    }
}
