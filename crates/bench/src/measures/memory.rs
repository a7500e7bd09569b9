//! What the gateway keeps resident.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use memchr::memmem;
use serde_json::json;

use super::{CONNECTIONS, PORT, speed::Shape};
use crate::{
    connection::Connection,
    load,
    rig::Rig,
    table::Table,
    workload::{Calls, MODERN, Workload, prose},
};

pub(crate) async fn streams(rig: &Rig) -> Result<Table> {
    let gateway = rig.gateway(PORT, 1, 10).await?;
    let calls = Calls {
        version: MODERN,
        tokens: &rig.tokens,
        tools: &["up0_wait".into()],
        arguments: &json!({ "text": prose(200) }),
        expected: "notifications/progress",
    };
    let workload = Workload::prepare(&gateway.url, calls).await?;
    let mut table = Table::new("Open streaming calls", ["Calls", "Resident"]);
    let (mut open, mut request) = (Vec::new(), Vec::new());
    for wanted in [1, rig.shrunk(5000)] {
        while open.len() < wanted {
            let mut connection = Connection::open(&gateway.url).await?;
            workload.write(load::next_number(), &mut request)?;
            ensure!(connection.send(&request).await?.status == 200, "a call was refused");
            let first = connection.chunk().await?;
            ensure!(memmem::find(&first, calls.expected.as_bytes()).is_some(), "no progress came");
            open.push(connection);
        }
        let resident = gateway.process.pid().resident_megabytes()?;
        table.row(&wanted.to_string(), [format!("{resident:.0} MB")]);
    }
    gateway.check_audit(0).await.map(|()| table)
}

/// Every run has new users, who never return.
pub(crate) async fn soak(rig: &Rig) -> Result<Table> {
    const MINUTES: u32 = 10;
    let minute = Duration::from_mins(1) / rig.flags.shrink.into();
    let gateway = rig.gateway(PORT, 1, 10).await?;
    let contender = gateway.contender("", vec!["up0_echo".into()]);
    let mut table = Table::new("Soak", ["Minute", "Users", "Calls", "Resident"]);
    let (started, mut users, mut calls) = (Instant::now(), 0, 0);
    for minutes in 1..=MINUTES {
        while started.elapsed() < minute * minutes {
            let newcomers = (users..users + rig.tokens.len()).map(|user| rig.issuer.token(user));
            let tokens = &newcomers.collect::<Result<Vec<_>>>()?;
            let workload =
                Shape { version: MODERN, tokens, bytes: 200 }.workload(&contender).await?;
            calls += load::run(&workload, CONNECTIONS, rig.flags.seconds).await?.calls;
            users += tokens.len();
        }
        let resident = format!("{:.1} MB", contender.pid.resident_megabytes()?);
        table.row(&minutes.to_string(), [users.to_string(), calls.to_string(), resident]);
    }
    gateway.check_audit(calls).await.map(|()| table)
}
