#![cfg(test)]

use std::time::Duration;

use approval::{ApprovalStatus, Ledger, State};
use store::{Database, Migration, Rows, Sql, Timestamp};
use testkit::Storage;

const TABLE: Migration = Migration::portable(
    "calls",
    "CREATE TABLE calls (id TEXT PRIMARY KEY, state TEXT NOT NULL, deadline BIGINT NOT NULL,
     decided_by TEXT, decided_at BIGINT, reason TEXT, ended_at BIGINT, result TEXT)",
);
const ID: &str = "1";
const MINUTE: Duration = Duration::from_mins(1);

struct Fixture {
    ledger: Ledger,
    database: Database,
    _storage: Storage,
}

impl Fixture {
    async fn with(state: State) -> Self {
        let storage = Storage::new();
        let database = Database::open(&storage.location(), "test", &[TABLE]).await.unwrap();
        let row =
            [("id", ID.into()), ("state", state.name().into()), ("deadline", i64::MAX.into())];
        database.write(Sql::insert("calls", row)).await.unwrap();
        Self { ledger: Ledger::new(database.clone(), "calls"), database, _storage: storage }
    }

    async fn state(&self) -> State {
        let rows = self.database.read(Sql::new("SELECT * FROM calls")).await.unwrap();
        rows.one::<ApprovalStatus>().unwrap().as_of(Timestamp::now()).state
    }

    async fn pass_the_deadline(&self) {
        self.database.write(Sql::new("UPDATE calls SET deadline = 1")).await.unwrap();
    }

    /// Whether `step` was taken.
    async fn attempt(&self, step: &str) -> bool {
        match step {
            "approve" => self.ledger.approve(ID, "ann", MINUTE).await.unwrap(),
            "deny" => self.ledger.apply(ID, self.ledger.denial("ann"), &[]).await.unwrap(),
            "lapse" => self.ledger.apply(ID, self.ledger.lapse(), &[]).await.unwrap(),
            "cancel" => self.ledger.cancel(ID, "Why not.").await.unwrap(),
            _ => self.ledger.start(ID).await.unwrap().is_some(),
        }
    }
}

#[tokio::test]
async fn only_these_steps_exist_and_none_after_the_deadline() {
    use State::*;
    let fixture = Fixture::with(Pending).await;
    let mut taken = Vec::new();
    for from in [Pending, Approved, Running, Completed, OutcomeUnknown, Denied, Expired, Cancelled]
    {
        for step in ["approve", "deny", "cancel", "start"] {
            for deadline in [1, i64::MAX] {
                let reset = [("state", from.name().into()), ("deadline", deadline.into())];
                fixture.database.write(Sql::update("calls", reset)).await.unwrap();
                if fixture.attempt(step).await {
                    taken.push((from, fixture.state().await));
                }
            }
        }
    }
    let expected = [
        (Pending, Approved),
        (Pending, Denied),
        (Pending, Cancelled),
        (Approved, Cancelled),
        (Approved, Running),
    ];
    assert_eq!(taken, expected);
}

#[tokio::test]
async fn silence_expires_and_is_swept_once() {
    let fixture = Fixture::with(State::Pending).await;
    assert!(!fixture.attempt("lapse").await);
    fixture.pass_the_deadline().await;
    assert_eq!(fixture.state().await, State::Expired);
    assert!(fixture.attempt("lapse").await);
    assert!(!fixture.attempt("lapse").await);
    assert_eq!(fixture.state().await, State::Expired);
}

#[tokio::test]
async fn a_run_that_lost_its_lease_can_still_tell_its_result_but_not_be_started_again() {
    let fixture = Fixture::with(State::Approved).await;
    fixture.ledger.start(ID).await.unwrap().unwrap().release().await;
    assert_eq!(fixture.state().await, State::Approved);

    let run = fixture.ledger.start(ID).await.unwrap().unwrap();
    fixture.pass_the_deadline().await;
    fixture.attempt("lapse").await;
    assert_eq!(fixture.state().await, State::OutcomeUnknown);
    assert!(!fixture.attempt("start").await);
    run.complete("late").await;
    assert_eq!(fixture.state().await, State::Completed);
}
