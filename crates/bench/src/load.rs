//! Calling as fast as the replies come, and checking each.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::future::try_join_all;

use crate::{connection::Connection, table::median, workload::Workload};

/// For the last reply of a run.
const PATIENCE: Duration = Duration::from_mins(1);

pub(crate) struct Run {
    pub(crate) calls: usize,
    pub(crate) per_second: f64,
    pub(crate) median_micros: f64,
}

/// No two requests share a number, so no server can take one for a repeat.
pub(crate) fn next_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Relaxed)
}

pub(crate) async fn run(workload: &Workload, connections: usize, length: Duration) -> Result<Run> {
    let started = Instant::now();
    let callers = (0..connections).map(|_| call_until(workload, started + length));
    let finished = tokio::time::timeout(length + PATIENCE, try_join_all(callers)).await;
    let micros = finished.context("a call got no reply")??.concat();
    let calls = micros.len();
    let per_second = calls as f64 / started.elapsed().as_secs_f64();
    Ok(Run { calls, per_second, median_micros: median(micros) })
}

async fn call_until(workload: &Workload, end: Instant) -> Result<Vec<f64>> {
    let mut connection = Connection::open(&workload.url).await?;
    let (mut request, mut micros) = (Vec::new(), Vec::new());
    loop {
        let number = next_number();
        workload.write(number, &mut request)?;
        let sent = Instant::now();
        let (head, body) = connection.round_trip(&request).await?;
        let answered = Instant::now();
        workload.check(number, head.status, &body)?;
        micros.push((answered - sent).as_secs_f64() * 1e6);
        if answered >= end {
            return Ok(micros);
        }
    }
}
