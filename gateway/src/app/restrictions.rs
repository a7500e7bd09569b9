//! Keeping ask and deny rules from ending by accident, or in silence.

use std::sync::Arc;

use anyhow::{bail, ensure};
use identity::{GATEWAY_ISSUER, Profile};
use store::{Database, Row, Sql};

use crate::{
    audit::{Audit, Entry, Outcome},
    config::{Config, Source},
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

/// Nor does a start, where the file had ask or deny rules when it was last in force.
pub(crate) async fn check_start(database: &Database, config: &Config) -> anyhow::Result<()> {
    if config.source.is_empty() {
        let select = Sql::new("SELECT value FROM secrets WHERE name = ?").bind(&key(config));
        if let Some(row) = database.read(select).await?.pop() {
            bail!(
                "`{}` is empty or missing, and it had ask or deny rules ({}); restore it, or, {NO_SETTINGS}",
                config.source.path().display(),
                row.try_get::<String, _>("value")?
            );
        }
    }
    Ok(remember(database, config).await?)
}

/// Stores which ask and deny rules are now in force, for [`check_start`].
pub(crate) async fn remember(database: &Database, config: &Config) -> store::Result<()> {
    let (name, labels) = (key(config), config.restriction_labels().join(", "));
    let change = if labels.is_empty() {
        Sql::new("DELETE FROM secrets WHERE name = ?").bind(&name)
    } else {
        Sql::insert("secrets", [("name", (&name).into()), ("value", (&labels).into())])
            .push("ON CONFLICT (name) DO UPDATE SET value = excluded.value")
    };
    database.write(change).await.map(drop)
}

/// One data directory can serve several files.
fn key(config: &Config) -> String {
    format!("rules of {}", config.source.path().display())
}

/// Warns of the rules that a reload has ended, and gives each a row in the audit.
pub(crate) fn report_ended(audit: &Arc<Audit>, labels: &[String]) {
    if labels.is_empty() {
        return;
    }
    tracing::warn!(
        "the reload has removed or changed these ask or deny rules: {}",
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
