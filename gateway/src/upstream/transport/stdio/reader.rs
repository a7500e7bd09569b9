//! Reading the messages that a process writes to stdout.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use service::OutputLog;
use tokio::{io::BufReader, process::ChildStdout, time::timeout};
use wire::RawJson;

use super::lines::{Line, read_line};
use crate::{
    limits::{FREE_BYTES, PerUserSemaphore, PersonKey, ReplyBudget, counted},
    upstream::{
        Fault,
        message::{Reply, numeric_id},
        spec::SharedTuning,
        transport::multiplexer::Multiplexer,
    },
};

/// How long a large answer waits for room. Other answers are behind it.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(3);
/// How many places in a line are tried as the start of an answer.
const MAX_STARTS: usize = 8;

pub(super) struct Reader {
    pub(super) multiplexer: Arc<Multiplexer>,
    pub(super) is_shared: bool,
    pub(super) log: OutputLog,
    pub(super) message_count: Arc<AtomicU64>,
    pub(super) tuning: SharedTuning,
    pub(super) replies: PerUserSemaphore,
}

impl Reader {
    pub(super) async fn run(&self, stdout: ChildStdout) {
        let (mut stdout, limit) = (BufReader::new(stdout), || self.tuning.load().replies.largest);
        let mut slow_readers = HashSet::new();
        while let Some(line) = read_line(&mut stdout, limit()).await {
            self.message_count.fetch_add(1, Relaxed);
            match line {
                Line::Whole(line) => match self.message_in(line.into()) {
                    Some((Reply::Answer { id, .. }, json)) if json.len() > FREE_BYTES => {
                        self.route_large_answer(&id, json, &mut slow_readers).await;
                    }
                    // Hundreds of these can wait for each call, so they must be small.
                    Some((Reply::Notification { .. }, json)) if json.len() > FREE_BYTES => {}
                    Some((reply, _)) => self.multiplexer.route(reply),
                    None => {}
                },
                Line::TooLong { start, end } => match id_at_edge(&start, &end) {
                    Some(id) => self.multiplexer.fail(id, Fault::TooLarge(limit())),
                    None => self.log.note_stdout(start.as_bytes()),
                },
            }
        }
    }

    /// Finds the message in a line, and its text. Whatever else is there is logged.
    fn message_in(&self, line: Bytes) -> Option<(Reply, Bytes)> {
        if let Some(reply) = Reply::parse(line.clone()) {
            return Some((reply, line));
        }
        // A shared process may print one person's input, which must not pass for another's answer.
        let found = answer_after_text(&line).filter(|_| !self.is_shared);
        let text_length = line.len() - found.as_ref().map_or(0, |(_, json)| json.len());
        self.log.note_stdout(&line.slice(..text_length));
        found
    }

    /// Passes on a large answer once its person has memory for it. It does not wait for a person
    /// whose last wait was in vain.
    async fn route_large_answer(
        &self,
        id: &RawJson,
        json: Bytes,
        slow_readers: &mut HashSet<PersonKey>,
    ) {
        let Some(id) = numeric_id(id) else { return };
        let Some(person) = self.multiplexer.caller_of(id) else { return };
        let wait_limit = if slow_readers.remove(&person) { Duration::ZERO } else { WAIT_FOR_ROOM };
        let budget = ReplyBudget::new(&self.replies, person.clone(), self.tuning.load().replies);
        if let Ok(permit) = timeout(wait_limit, budget.reserve_for_received(json.len())).await {
            if let Some(reply) = Reply::parse(counted(json, permit)) {
                self.multiplexer.route(reply);
            }
        } else {
            slow_readers.insert(person);
            self.multiplexer.fail(id, Fault::NoRoom);
        }
    }
}

/// Finds an answer that follows text which was printed without a line break.
fn answer_after_text(line: &Bytes) -> Option<(Reply, Bytes)> {
    let starts = line.windows(2).enumerate().filter(|(_, pair)| pair == b"{\"");
    starts.take(MAX_STARTS).find_map(|(start, _)| {
        let json = line.slice(start..);
        let reply = Reply::parse(json.clone())?;
        let is_answer = matches!(&reply, Reply::Answer { answer, .. } if answer.envelope.get("jsonrpc").is_some());
        is_answer.then_some((reply, json))
    })
}

/// The id of a message that is too long to read. SDKs write it either first or last.
fn id_at_edge(start: &str, end: &str) -> Option<u64> {
    let [start, end] = [start, end].map(|edge| {
        let edge = edge.replace(char::is_whitespace, "");
        edge.replace(r#""jsonrpc":"2.0","#, "").replace(r#","jsonrpc":"2.0""#, "")
    });
    let first = || start.strip_prefix(r#"{"id":"#)?.split(',').next()?.parse().ok();
    first().or_else(|| end.strip_suffix('}')?.rsplit_once(r#","id":"#)?.1.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_of_a_long_message_is_found_at_either_end_but_not_inside() {
        assert_eq!(id_at_edge(r#"{"jsonrpc": "2.0", "id": 7, "result"#, "}}"), Some(7));
        assert_eq!(id_at_edge(r#"{"result":{"#, r#"},"jsonrpc":"2.0","id":7}"#), Some(7));
        assert_eq!(id_at_edge(r#"{"result":{"id":1,"#, r#","id":2}}"#), None);
    }

    #[test]
    fn only_a_whole_answer_at_the_end_of_a_line_is_recovered() {
        let found = |line: String| answer_after_text(&line.into()).map(|(_, json)| json);
        let answer = r#"{"jsonrpc":"2.0","id":7,"result":{}}"#;
        assert_eq!(found(format!(r#"Loading {{"a":1}}...{answer}"#)).unwrap(), answer);
        assert_eq!(found(format!("Sent {answer} just now")), None);
        assert_eq!(found(r#"Got {"jsonrpc":"2.0","id":7,"method":"tools/call"}"#.into()), None);
        assert_eq!(found(r#"Row {"id":7,"result":{}}"#.into()), None);
    }
}
