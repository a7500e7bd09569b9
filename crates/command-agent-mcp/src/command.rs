//! Stored commands, and what a person can do with one besides running it.

use std::time::Duration;

use approval::{Standing, State};
use identity::Caller;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use store::{AnyRow, Row, Sql, millis, now};

use crate::{
    agent::Agent,
    error::{Error, Result, refuse},
    proposal::Proposal,
};

const LIFETIME: Duration = Duration::from_hours(1);
const CONFIRMATION: &str = "confirmation";

pub(crate) struct Command {
    pub(crate) id: String,
    pub(crate) conversation_id: String,
    /// The number of the message that shows it.
    pub(crate) message: i64,
    pub(crate) follows: Option<String>,
    pub(crate) proposal: Proposal,
    pub(crate) status: Status,
    pub(crate) progress: String,
    pub(crate) approval: Option<GatewayApproval>,
    /// Once it has been run.
    pub(crate) outcome: Option<Outcome>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    Pending,
    Running,
    Completed,
    Error,
    Cancelled,
    Expired,
    OutcomeUnknown,
}

/// Stored: optional fields may be added, and none renamed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) status: Status,
    pub(crate) text: String,
    /// Whether `text` is the structured result, and not a document that happens to be JSON.
    pub(crate) is_structured: bool,
    /// Of a preview: what would carry it out.
    pub(crate) confirmation: Option<String>,
    /// The web addresses among the result's members, with their names.
    pub(crate) links: Vec<(String, String)>,
}

/// The gateway's approval that a running command waits for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct GatewayApproval {
    pub(crate) id: String,
    #[serde(default)]
    pub(crate) caller_may_approve: bool,
}

/// A new command, made from an earlier one.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FollowUp {
    Retry,
    Confirm,
    /// The new arguments, as the person typed them.
    Edit(String),
}

impl Outcome {
    pub(crate) fn new(status: Status, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            is_structured: false,
            confirmation: None,
            links: Vec::new(),
        }
    }
}

impl GatewayApproval {
    pub(crate) fn path(&self) -> String {
        format!("/console/approvals/{}", self.id)
    }
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }
}

impl Command {
    pub(crate) fn from_row(row: &AnyRow) -> store::Result<Self> {
        let outcome: Option<Outcome> = json_in(row, "result")?;
        let (status, outcome) = match <Standing as sqlx::FromRow<_>>::from_row(row)?
            .as_of(store::Timestamp::now())
            .state
        {
            State::Pending => (Status::Pending, None),
            State::Approved | State::Running => (Status::Running, None),
            State::Completed => {
                (outcome.as_ref().map_or(Status::OutcomeUnknown, |outcome| outcome.status), outcome)
            }
            State::OutcomeUnknown => {
                let text = "The server stopped while this ran (outcome unknown). Check whether it took effect before you repeat it.";
                (Status::OutcomeUnknown, Some(Outcome::new(Status::OutcomeUnknown, text)))
            }
            State::Denied | State::Cancelled => (Status::Cancelled, None),
            State::Expired => (Status::Expired, None),
        };
        Ok(Self {
            id: row.try_get("id")?,
            conversation_id: row.try_get("conversation_id")?,
            message: row.try_get("message")?,
            follows: row.try_get("follows")?,
            proposal: json_in(row, "proposal")?.ok_or(store::Error::RowNotFound)?,
            progress: row.try_get("progress")?,
            approval: json_in(row, "hold")?.filter(|_| status == Status::Running),
            status,
            outcome,
        })
    }

    /// The statement that stores a new one, and gives its id.
    pub(crate) fn insert(
        conversation_id: &str,
        message: i64,
        follows: Option<&str>,
        proposal: &Proposal,
    ) -> Sql {
        let row = [
            ("id", (&uuid::Uuid::now_v7().to_string()).into()),
            ("state", State::Pending.name().into()),
            ("deadline", (now() + millis(LIFETIME)).into()),
            ("conversation_id", conversation_id.into()),
            ("message", message.into()),
            ("follows", follows.into()),
            ("proposal", wire::raw(proposal).get().into()),
        ];
        Sql::insert("commands", row).push("RETURNING id")
    }

    /// With this, the gateway approves nothing but this call, whatever id a server may have slipped in.
    pub(crate) fn call_digest(&self) -> String {
        wire::call_digest(&self.proposal.tool.name, Some(&wire::raw(&self.proposal.arguments)))
    }

    /// The token that would carry out its preview, if its tool takes one.
    pub(crate) fn confirmation(&self) -> Option<&str> {
        self.proposal.tool.schema.get("properties")?.get(CONFIRMATION)?;
        self.outcome.as_ref()?.confirmation.as_deref()
    }

    fn proposal_for(&self, follow_up: FollowUp) -> Result<Proposal> {
        let mut arguments = self.proposal.arguments.clone();
        match (follow_up, self.confirmation()) {
            _ if self.status == Status::Running => {
                return refuse("It is running. Stop it, or wait for it.");
            }
            (FollowUp::Retry, _) if self.status == Status::Pending => {
                return refuse("It has not been run yet.");
            }
            (FollowUp::Retry, _) if self.status == Status::OutcomeUnknown => {
                return refuse(
                    "It may have taken effect, so check first. If it did not, Edit makes a new command of it.",
                );
            }
            (FollowUp::Retry, _) => return Ok(self.proposal.clone()),
            (FollowUp::Confirm, Some(token)) => {
                arguments.insert(CONFIRMATION.into(), token.into());
            }
            (FollowUp::Confirm, None) => {
                return refuse("Its result is no preview, so there is nothing to confirm.");
            }
            (FollowUp::Edit(typed), _) => {
                if let Err(refusal) = wire::check_values(typed.as_bytes(), wire::JSON_VALUES) {
                    return refuse(refusal.message());
                }
                arguments = serde_json::from_str(&typed).or_else(|error| {
                    refuse(format!("The arguments are not a JSON object: {error}."))
                })?;
            }
        }
        Proposal::new(self.proposal.tool.clone(), &Value::from(arguments)).map_err(Error::Refused)
    }
}

impl Agent {
    pub(crate) async fn command(&self, caller: &Caller, id: &str) -> Result<Command> {
        let select = Sql::new("SELECT commands.* FROM commands JOIN conversations ON conversations.id = conversation_id")
            .push("WHERE commands.id = ? AND realm = ? AND subject = ?");
        let rows = self
            .database
            .read(select.bind(id.trim()).bind(&caller.realm).bind(&caller.subject))
            .await?;
        Ok(Command::from_row(rows.first().ok_or(Error::NotFound("command"))?)?)
    }

    /// Cancels it, or if it is running, has its runner stop it. One that has ended stays as it is.
    pub(crate) async fn cancel(&self, caller: &Caller, id: &str) -> Result<Command> {
        let Command { id, .. } = self.command(caller, id).await?;
        if !self.ledger.cancel(&id, "").await? {
            self.database
                .write(Sql::new("UPDATE commands SET is_stopping = 1 WHERE id = ?").bind(&id))
                .await?;
        }
        self.announce();
        loop {
            let command = self.command(caller, &id).await?;
            if !command.status.is_open() {
                return Ok(command);
            }
            self.pause().await;
        }
    }

    /// The new command's id. A command has one sequel at most, so a double click makes no second.
    pub(crate) async fn follow_up(
        &self,
        caller: &Caller,
        id: &str,
        follow_up: FollowUp,
    ) -> Result<String> {
        let earlier = self.command(caller, id).await?;
        let proposal = earlier.proposal_for(follow_up)?;
        let mut transaction = self.database.begin().await?;
        transaction.lock(&earlier.conversation_id).await?;
        if let Some(row) = transaction
            .run(Sql::new("SELECT * FROM commands WHERE follows = ?").bind(&earlier.id))
            .await?
            .first()
        {
            let made = Command::from_row(row)?;
            return if made.proposal.is_same_call(&proposal) {
                Ok(made.id)
            } else {
                refuse("It has already been replaced by the command below it.")
            };
        }
        let replace = approval::Ledger::cancellation(
            "commands",
            Sql::new("id = ? AND state = 'pending'").bind(&earlier.id),
            "",
            store::Timestamp::now(),
        );
        if transaction.run(replace.push("RETURNING id")).await?.is_empty()
            && earlier.status == Status::Pending
        {
            return refuse("It has just been run or cancelled. Look at it again.");
        }
        let made = transaction
            .run(Command::insert(
                &earlier.conversation_id,
                earlier.message,
                Some(&earlier.id),
                &proposal,
            ))
            .await?;
        transaction.commit().await?;
        self.announce();
        Ok(made.first().ok_or(store::Error::RowNotFound)?.try_get("id")?)
    }
}

fn json_in<T: DeserializeOwned>(row: &AnyRow, column: &str) -> store::Result<Option<T>> {
    let text: Option<String> = row.try_get(column)?;
    text.map(|text| serde_json::from_str(&text))
        .transpose()
        .map_err(|error| store::Error::Decode(error.into()))
}
