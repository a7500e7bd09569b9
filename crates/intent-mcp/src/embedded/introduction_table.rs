//! Reading the `introductions` table as one person may see it.

use identity::Caller;
use store::{Database, FromRow, Organization, Rows, Sql, Timestamp};

use super::{dismissals::Person, table::to_the_second};
use crate::{
    backend::Page,
    introduction::{Direction, Introduction, State},
    privacy::Pseudonyms,
};

#[derive(FromRow)]
pub(super) struct Row {
    pub(super) id: String,
    state: String,
    note: String,
    created_at: Timestamp,
    pub(super) asker: String,
    asker_name: Option<String>,
    asker_intent: String,
    asker_contact: String,
    recipient: String,
    recipient_name: Option<String>,
    recipient_intent: String,
    recipient_contact: Option<String>,
}

impl Row {
    /// Leaves out what `viewer` must not know: a decline of theirs, and any contact before a yes.
    pub(super) fn seen_by(self, viewer: &Caller, pseudonyms: &Pseudonyms) -> Introduction {
        let (direction, subject, name, about, contact) = if self.asker == viewer.subject {
            (
                Direction::Sent,
                self.recipient,
                self.recipient_name,
                self.recipient_intent,
                self.recipient_contact,
            )
        } else {
            (
                Direction::Received,
                self.asker,
                self.asker_name,
                self.asker_intent,
                Some(self.asker_contact),
            )
        };
        let state = match self.state.parse() {
            Ok(State::Accepted) => State::Accepted,
            Ok(State::Declined) if direction == Direction::Received => State::Declined,
            _ => State::Waiting,
        };
        Introduction {
            id: self.id,
            direction,
            state,
            name,
            subject: pseudonyms.public_subject(&subject),
            about,
            note: self.note,
            contact: contact.filter(|_| state == State::Accepted),
            created_at: to_the_second(self.created_at),
        }
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.state == State::Accepted.as_ref()
    }
}

/// Starts a `SELECT` of the introductions that the caller sees. Conditions can be appended with `AND`.
///
/// A recipient's dismissal hides an unaccepted one from them alone, so that it looks like silence.
pub(super) fn select(caller: &Caller, columns: &'static str) -> Sql {
    Sql::new("SELECT")
        .push(columns)
        .push("FROM introductions WHERE")
        .append(Organization::of(caller).filter())
        .push("AND (asker = ? OR recipient = ?) AND withdrawn = 0 AND (state = 'accepted' OR NOT EXISTS (")
        .bind(&caller.subject)
        .bind(&caller.subject)
        .push("SELECT 1 FROM dismissals WHERE dismissals.realm = introductions.realm AND")
        .push("subject = ? AND other = asker))")
        .bind(&caller.subject)
}

/// Returns a page of the caller's introductions, and one more if there is a next page.
pub(super) async fn list(
    database: &Database,
    caller: &Caller,
    page: Page,
) -> store::Result<Vec<Row>> {
    let select = select(caller, "*")
        .push("ORDER BY (recipient = ? AND state = 'waiting') DESC, created_at DESC, id DESC LIMIT ? OFFSET ?")
        .bind(&caller.subject)
        .bind(i64::from(page.size()) + 1)
        .bind(i64::from(page.offset()));
    database.read(select).await?.all()
}

/// Counts those that wait for the caller's answer.
pub(super) async fn count_waiting(database: &Database, caller: &Caller) -> store::Result<i64> {
    let select = select(caller, "count(*)").push("AND recipient = ? AND state = 'waiting'");
    database.read(select.bind(&caller.subject)).await?.scalar()
}

/// Returns the other person of each of the caller's introductions.
pub(super) async fn people(database: &Database, caller: &Caller) -> store::Result<Vec<Person>> {
    let rows: Vec<Row> = database.read(select(caller, "*")).await?.all()?;
    let other = |row: Row| {
        if row.asker == caller.subject {
            Person { subject: row.recipient, name: row.recipient_name }
        } else {
            Person { subject: row.asker, name: row.asker_name }
        }
    };
    Ok(rows.into_iter().map(other).collect())
}
