//! How much feedback an organization, or a person without one, may send in an hour.

use std::collections::BTreeMap;

use identity::Caller;
use store::{Row, Sql, Transaction};

use crate::{
    error::Error,
    visibility::{in_group_of, sent_by},
};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;

/// Each with its realm.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum QuotaHolder {
    Organization(String, String),
    Person(String, String),
}

impl QuotaHolder {
    pub(super) fn of(caller: &Caller) -> Self {
        match caller.org.clone() {
            Some(org) => Self::Organization(caller.realm.clone(), org),
            None => Self::Person(caller.realm.clone(), caller.subject.clone()),
        }
    }
}

/// What some holders have used. Empty when there is no limit.
pub(super) struct Quotas {
    quota: i64,
    used: BTreeMap<QuotaHolder, Usage>,
}

struct Usage {
    count: i64,
    /// Until the oldest that counts has left the hour.
    wait: i64,
}

impl Quotas {
    pub(super) async fn read(
        transaction: &mut Transaction,
        holders: BTreeMap<QuotaHolder, &Caller>,
        quota: u32,
        now: i64,
    ) -> store::Result<Self> {
        let mut quotas = Self { quota: quota.into(), used: BTreeMap::new() };
        if quota == 0 || holders.is_empty() {
            return Ok(quotas);
        }
        let counts = holders.values().zip(0..).map(|(caller, place)| {
            Sql::new("SELECT ? AS place, count(*) AS pieces, min(created_at) AS oldest")
                .bind(place)
                .push("FROM (SELECT created_at FROM feedback WHERE")
                .append(match caller.org {
                    Some(_) => in_group_of(caller),
                    None => sent_by(caller).push("AND org = ''"),
                })
                .push("AND created_at > ? ORDER BY created_at DESC LIMIT ?) AS counted")
                .bind(now - HOUR)
                .bind(quotas.quota)
        });
        let rows = transaction.run(Sql::join("UNION ALL", counts).push("ORDER BY place")).await?;
        for (holder, row) in holders.into_keys().zip(rows) {
            let wait = row.try_get::<Option<i64>, _>("oldest")?.unwrap_or(now) + HOUR - now;
            quotas.used.insert(holder, Usage { count: row.try_get("pieces")?, wait });
        }
        Ok(quotas)
    }

    pub(super) fn consume(&mut self, caller: &Caller) -> Result<(), Error> {
        let Some(used) = self.used.get_mut(&QuotaHolder::of(caller)) else { return Ok(()) };
        if used.count < self.quota {
            used.count += 1;
            return Ok(());
        }
        let holder = if caller.org.is_some() { "Your organization has" } else { "You have" };
        let (quota, minutes) = (self.quota, (used.wait + MINUTE - 1) / MINUTE);
        Err(Error::Refused(format!(
            "{holder} reached the quota of {quota} pieces of feedback an hour, so this one was not \
             stored. Try again in {minutes} min."
        )))
    }
}
