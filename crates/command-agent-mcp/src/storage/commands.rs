//! The `commands` table. The `approval` crate keeps each command's state.

use std::time::Duration;

use approval::{ApprovalStatus, Ledger, Run, State};
use store::{AnyRow, Database, Flag, FromRow, Json, Owner, Rows, Sql, Timestamp};

use super::changes::Changes;
use crate::{
    command::{Command, FollowUp, GatewayApproval, Outcome, Status},
    error::{Error, Result, refuse},
    proposal::Proposal,
};

const TABLE: &str = "commands";
/// How long a command stays pending before it expires.
const LIFETIME: Duration = Duration::from_hours(1);
/// How long after its approval a command may start. It starts at once unless the process dies.
const START_WINDOW: Duration = Duration::from_secs(10);
/// How long a command can wait at the gateway: longer than any approval and its run.
const LONGEST_HOLD: Duration = Duration::from_hours(32 * 24);
const INTERRUPTED: &str = "The server stopped while this ran (outcome unknown). Check whether it took effect before you repeat it.";

/// Reads commands and changes their state. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Commands {
    database: Database,
    ledger: Ledger,
    changes: Changes,
}

#[derive(FromRow)]
struct CommandRow {
    id: String,
    conversation_id: String,
    message: i64,
    follows: Option<String>,
    proposal: Json<Proposal>,
    progress: String,
    #[sqlx(rename = "hold")]
    approval: Option<Json<GatewayApproval>>,
    #[sqlx(rename = "result")]
    outcome: Option<Json<Outcome>>,
    #[sqlx(flatten)]
    approval_status: ApprovalStatus,
}

impl Commands {
    pub(crate) fn new(database: Database, changes: Changes) -> Self {
        Self { ledger: Ledger::new(database.clone(), TABLE), database, changes }
    }

    /// Reads one of `owner`'s commands.
    pub(crate) async fn get(&self, owner: &Owner, id: &str) -> Result<Command> {
        let select = Sql::new("SELECT commands.* FROM commands")
            .push("JOIN conversations ON conversations.id = conversation_id")
            .push("WHERE commands.id = ? AND")
            .bind(id.trim())
            .append(owner.filter());
        decode(&self.database.read(select).await?)?.pop().ok_or(Error::NotFound("command"))
    }

    /// Waits until a command may have changed, so that it is worth reading again.
    pub(crate) async fn wait_for_change(&self) {
        self.changes.wait().await;
    }

    /// Cancels a pending command, or asks the runner to stop a running one.
    pub(crate) async fn request_stop(&self, id: &str) -> store::Result<()> {
        let if_unsent = Sql::new("hold IS NULL");
        let cancel = Ledger::cancellation(TABLE, if_unsent, "", Timestamp::now());
        if !self.ledger.apply(id, cancel, &[]).await? {
            let stop = Sql::new("UPDATE commands SET is_stopping = 1 WHERE id = ?").bind(id);
            self.database.write(stop).await?;
        }
        self.changes.notify();
        Ok(())
    }

    /// Lists the commands in one of `owner`'s conversations that wait at the gateway.
    pub(crate) async fn held_in(
        &self,
        owner: &Owner,
        conversation_id: &str,
    ) -> store::Result<Vec<Command>> {
        let select = Sql::new("SELECT commands.* FROM commands")
            .push("JOIN conversations ON conversations.id = conversation_id")
            .push("WHERE conversation_id = ? AND state = 'approved' AND hold IS NOT NULL AND")
            .bind(conversation_id.trim())
            .append(owner.filter());
        decode(&self.database.read(select).await?)
    }

    /// Stores a new command that is made from an earlier one, and returns its id. A command has at
    /// most one follow-up, so a double click makes no second.
    pub(crate) async fn follow_up(
        &self,
        owner: &Owner,
        id: &str,
        follow_up: FollowUp,
    ) -> Result<String> {
        let earlier = self.get(owner, id).await?;
        let proposal = earlier.proposal_for(follow_up)?;
        let mut transaction = self.database.begin().await?;
        transaction.lock(&earlier.conversation_id).await?;

        let select = Sql::new("SELECT * FROM commands WHERE follows = ?").bind(&earlier.id);
        if let Some(existing) = decode(&transaction.run(select).await?)?.pop() {
            return if existing.proposal.is_same_call(&proposal) {
                Ok(existing.id)
            } else {
                refuse("It has already been replaced by the command below it.")
            };
        }

        let if_pending = Sql::new("id = ? AND state = 'pending'").bind(&earlier.id);
        let cancel = Ledger::cancellation(TABLE, if_pending, "", Timestamp::now());
        let cancelled = transaction.run(cancel.push("RETURNING id")).await?;
        if cancelled.is_empty() && earlier.status == Status::Pending {
            return refuse("It has just been run or cancelled. Look at it again.");
        }

        let insert =
            insert(&earlier.conversation_id, earlier.message, Some(&earlier.id), &proposal);
        let id = transaction.run(insert).await?.scalar()?;
        transaction.commit().await?;
        self.changes.notify();
        Ok(id)
    }

    /// Approves a pending command and claims its one run. Returns `None` if it was not pending.
    pub(crate) async fn start(&self, owner: &Owner, id: &str) -> store::Result<Option<Run>> {
        if !self.ledger.approve(id, &owner.subject, START_WINDOW).await? {
            return Ok(None);
        }
        Ok(self.ledger.start(id).await?.inspect(|_| self.changes.notify()))
    }

    /// Ends a run and stores its outcome.
    pub(crate) async fn complete(&self, run: Run, outcome: &Outcome) {
        run.complete(wire::raw(outcome).get()).await;
        self.changes.notify();
    }

    /// Notes that a run waits for `approval`. It then needs no process, and so outlasts a restart.
    pub(crate) async fn suspend(&self, mut run: Run, id: &str, approval: &GatewayApproval) {
        let hold = Sql::update(TABLE, [("hold", wire::raw(approval).get().into())]);
        run.record(hold.push("WHERE id = ?").bind(id));
        run.suspend(LONGEST_HOLD).await;
        self.changes.notify();
    }

    /// Stores the outcome of a command that waited at the gateway. Only one caller gets true.
    pub(crate) async fn complete_held(&self, id: &str, outcome: &Outcome) -> store::Result<bool> {
        let is_first = self.ledger.complete_suspended(id, wire::raw(outcome).get()).await?;
        self.changes.notify();
        Ok(is_first)
    }

    /// Records the gateway's approval that a running command waits for.
    pub(crate) async fn set_approval(
        &self,
        id: &str,
        approval: &GatewayApproval,
    ) -> store::Result<()> {
        self.set_column(id, "hold", wire::raw(approval).get()).await
    }

    /// Replaces a running command's progress text.
    pub(crate) async fn set_progress(&self, id: &str, progress: &str) -> store::Result<()> {
        self.set_column(id, "progress", progress).await
    }

    /// Checks whether a running command should stop: it was cancelled, or its conversation deleted.
    pub(crate) async fn should_stop(&self, id: &str) -> store::Result<bool> {
        let select = Sql::new("SELECT is_stopping FROM commands WHERE id = ?").bind(id);
        let is_stopping = self.database.read(select).await?.optional_scalar::<Flag>()?;
        Ok(is_stopping.is_none_or(bool::from))
    }

    async fn set_column(&self, id: &str, column: &'static str, value: &str) -> store::Result<()> {
        let update = Sql::update(TABLE, [(column, value.into())]).push("WHERE id = ?").bind(id);
        self.database.write(update).await?;
        self.changes.notify();
        Ok(())
    }
}

/// Builds the statement that stores a pending command and returns its id.
pub(super) fn insert(
    conversation_id: &str,
    message: i64,
    follows: Option<&str>,
    proposal: &Proposal,
) -> Sql {
    let row = [
        ("id", (&uuid::Uuid::now_v7().to_string()).into()),
        ("state", State::Pending.name().into()),
        ("deadline", (Timestamp::now() + LIFETIME).into()),
        ("conversation_id", conversation_id.into()),
        ("message", message.into()),
        ("follows", follows.into()),
        ("proposal", wire::raw(proposal).get().into()),
    ];
    Sql::insert(TABLE, row).push("RETURNING id")
}

/// Decodes whole rows of the table. A deadline that has passed counts, though nothing stores that.
pub(super) fn decode(rows: &[AnyRow]) -> store::Result<Vec<Command>> {
    let now = Timestamp::now();
    Ok(rows.all::<CommandRow>()?.into_iter().map(|row| row.into_command(now)).collect())
}

impl CommandRow {
    fn into_command(self, now: Timestamp) -> Command {
        let (status, outcome) = match (self.approval_status.as_of(now).state, self.outcome) {
            (State::Pending, _) => (Status::Pending, None),
            (State::Approved | State::Running, _) => (Status::Running, None),
            (State::Completed, Some(Json(outcome))) => (outcome.status, Some(outcome)),
            (State::Completed, None) => (Status::OutcomeUnknown, None),
            (State::OutcomeUnknown, _) => {
                (Status::OutcomeUnknown, Some(Outcome::new(Status::OutcomeUnknown, INTERRUPTED)))
            }
            (State::Denied | State::Cancelled, _) => (Status::Cancelled, None),
            (State::Expired, _) => (Status::Expired, None),
        };
        let approval = self.approval.filter(|_| status == Status::Running);
        Command {
            id: self.id,
            conversation_id: self.conversation_id,
            message: self.message,
            follows: self.follows,
            proposal: self.proposal.0,
            status,
            progress: self.progress,
            approval: approval.map(|Json(approval)| approval),
            outcome,
        }
    }
}
