//! The list of parts that have run at a location, which tells a lost database from a new one.
//!
//! It is kept apart from each part's own data: in a file beside the SQLite files, and on PostgreSQL
//! in every part's schema. It is started before a location's first database is, and a part is added
//! only after its migrations, so a first start may be killed at any point.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Context;
use sqlx::AnyPool;

use crate::{Location, postgres, sqlite};

const GATEWAY: &str = "gateway";
/// The parts of the versions that kept no roster.
const EARLIER_PARTS: [&str; 6] = [GATEWAY, "feedback", "slack", "drupal", "intent", "agent"];
/// An entry which says that there was data before there was a roster.
const EARLIER_DATA: &str = "earlier-data";
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_mins(1);

pub(crate) type Names = BTreeSet<String>;

/// The names of the parts that have run at a location.
pub(crate) struct Roster(Names);

/// What a location shows.
pub(crate) struct Survey {
    /// Its roster, if it has one.
    pub(crate) listed: Option<Names>,
    /// Of the parts that were asked about, those that have left any sign of a database.
    pub(crate) found: Names,
}

impl Roster {
    /// Reads the roster. Where there is none yet, it is worked out from what an earlier version has
    /// left.
    pub(crate) async fn read(location: &Location) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let survey = match location {
            Location::Sqlite(directory) => {
                sqlite::survey(directory, &EARLIER_PARTS).context(sqlite::CHOOSE_DIRECTORY)?
            }
            Location::Postgres(url) => postgres::survey(url, &EARLIER_PARTS).await?,
        };
        Ok(Self(match survey.listed {
            Some(names) => names,
            None if survey.found.is_empty() => Names::new(),
            None => survey.found.into_iter().chain([EARLIER_DATA.to_owned()]).collect(),
        }))
    }

    pub(crate) fn lists(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    /// Whether `part` may have run unlisted. Only the gateway is suspected, since it holds the blocks.
    pub(crate) fn suspects(&self, part: &str) -> bool {
        part == GATEWAY && self.lists(EARLIER_DATA)
    }

    pub(crate) fn add(&mut self, part: &str) {
        self.0.insert(part.to_owned());
    }

    /// Stores it on behalf of `part`.
    pub(crate) async fn store(
        &self,
        location: &Location,
        part: &'static str,
    ) -> anyhow::Result<()> {
        match location {
            Location::Sqlite(directory) => {
                sqlite::write_roster(directory, &self.0).context(sqlite::CHOOSE_DIRECTORY)
            }
            Location::Postgres(url) => postgres::write_roster(url, part, &self.0).await,
        }
    }

    /// Stores it, and returns whether that worked. A full disk is no reason to stop a part that has
    /// a database.
    pub(crate) async fn store_or_warn(&self, location: &Location, part: &'static str) -> bool {
        let stored = self.store(location, part).await;
        if let Err(error) = &stored {
            tracing::warn!("cannot record which parts use {location}: {error:#}");
        }
        stored.is_ok()
    }

    /// Copies the parts that join later into the roster of `part`, for ever. With a PostgreSQL role
    /// for each part, a newcomer can write only its own roster, which would be lost with its data.
    pub(crate) async fn follow(mut self, location: Location, part: &'static str, pool: AnyPool) {
        loop {
            tokio::time::sleep(POLL).await;
            // The part's own queries report an outage.
            let Ok(listed) = postgres::listed(&pool).await else { continue };
            if !listed.is_subset(&self.0) {
                self.0.extend(listed);
                while !self.store_or_warn(&location, part).await {
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }
}
