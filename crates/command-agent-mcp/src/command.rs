//! A command: a tool call that a model has proposed, and what became of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    error::{Error, Result, refuse},
    proposal::Proposal,
};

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
    /// With this, the gateway approves nothing but this call, whatever id a server may have slipped in.
    pub(crate) fn call_digest(&self) -> String {
        wire::call_digest(&self.proposal.tool.name, Some(&wire::raw(&self.proposal.arguments)))
    }

    /// The token that would carry out its preview, if its tool takes one.
    pub(crate) fn confirmation(&self) -> Option<&str> {
        self.proposal.tool.schema.get("properties")?.get(CONFIRMATION)?;
        self.outcome.as_ref()?.confirmation.as_deref()
    }

    pub(crate) fn proposal_for(&self, follow_up: FollowUp) -> Result<Proposal> {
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
