//! Making a backup.

use std::io::Write;

use anyhow::{anyhow, ensure};
use futures::TryStreamExt;

use super::{Contents, FORMAT, Line};
use crate::{Database, Location, Part, table::Table};

const WARNING: &str =
    "This file holds signing keys and people's data. Whoever reads it can act as anyone.";

/// Writes those of `parts` that have run at `location`, each as of one moment. It changes nothing there.
pub async fn write(
    location: &Location,
    parts: &[&Part],
    out: &mut impl Write,
) -> anyhow::Result<Contents> {
    let mut found = Vec::new();
    for &part in parts {
        found.extend(part.stored_version(location).await?.map(|version| (part, version)));
    }
    ensure!(
        !found.is_empty(),
        "there is no installation in {location}; give the `--data-dir` or `DATABASE_URL` that it runs with"
    );

    let created = format!("{:.0}", jiff::Timestamp::now());
    put(out, &Line::Start { countersign_backup: FORMAT, created, warning: WARNING.into() })?;
    let mut contents = Contents::new();
    for (part, migrations) in found {
        let database = part.open_at(location, migrations).await?;
        put(out, &Line::Part { part: part.name.into(), migrations })?;
        contents.push((part.name, write_tables(&database, out).await?));
        database.close().await;
    }
    put(out, &Line::End { rows: contents.iter().map(|(_, rows)| rows).sum() })?;
    out.flush().map_err(|error| unwritable(&error))?;
    Ok(contents)
}

async fn write_tables(database: &Database, out: &mut impl Write) -> anyhow::Result<u64> {
    let (mut snapshot, mut count) = (database.snapshot().await?, 0);
    for table in Table::all(&mut snapshot).await? {
        let columns = table.columns.iter().map(|column| column.name.clone()).collect();
        put(out, &Line::Table { table: table.name.clone(), columns })?;
        let mut rows = snapshot.stream(table.select())?;
        while let Some(row) = rows.try_next().await? {
            put(out, &Line::Row(table.read(&row)?))?;
            count += 1;
        }
    }
    Ok(count)
}

fn put(out: &mut impl Write, line: &Line) -> anyhow::Result<()> {
    writeln!(out, "{}", serde_json::to_string(line)?).map_err(|error| unwritable(&error))
}

/// Only as text, since elsewhere a closed pipe is no failure.
fn unwritable(error: &std::io::Error) -> anyhow::Error {
    anyhow!("cannot write the backup: {error}")
}
