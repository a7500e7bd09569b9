//! A command: a tool call that a model has proposed, and what became of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    error::{Error, Result, refuse},
    proposal::Proposal,
};

/// The argument by which a tool takes the token from its own preview.
const CONFIRMATION: &str = "confirmation";

/// A stored proposal and its current state.
pub(crate) struct Command {
    pub(crate) id: String,
    pub(crate) conversation_id: String,
    /// The number of the message that shows it.
    pub(crate) message: i64,
    /// The id of the command that this one retries, edits or confirms.
    pub(crate) follows: Option<String>,
    pub(crate) proposal: Proposal,
    pub(crate) status: Status,
    /// The tool's progress reports, one to a line.
    pub(crate) progress: String,
    /// The gateway's approval that it waits for, while it is running.
    pub(crate) approval: Option<GatewayApproval>,
    /// How its run ended. `None` until then, and for a command that never ran.
    pub(crate) outcome: Option<Outcome>,
}

// Where a command stands. A doc comment here would become part of the tools' schemas.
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

/// How a run ended. It is stored as JSON: optional fields may be added, and none renamed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) status: Status,
    pub(crate) text: String,
    /// Whether `text` is the structured result, and not a document that happens to be JSON.
    pub(crate) is_structured: bool,
    /// The token that confirms the result, if the result is a preview.
    pub(crate) confirmation: Option<String>,
    /// The result's members that are web addresses, as pairs of name and URL.
    pub(crate) links: Vec<(String, String)>,
}

/// The gateway's approval that a running command waits for. It is stored as JSON.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct GatewayApproval {
    pub(crate) id: String,
    #[serde(default)]
    pub(crate) caller_may_approve: bool,
    /// Whether its page shows more than the card can, so that Run is not enough to give it.
    #[serde(default)]
    pub(crate) has_preview: bool,
    /// Whether it has been given, and the call has yet to end.
    #[serde(default)]
    pub(crate) is_given: bool,
}

/// A way to make a new command from an earlier one.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FollowUp {
    /// The same call again.
    Retry,
    /// The same call, with the token from its preview.
    Confirm,
    /// The same tool with new arguments, as the JSON that the person typed.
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
    /// Checks whether the person can give it on the card itself.
    pub(crate) fn is_on_card(&self) -> bool {
        self.caller_may_approve && !self.has_preview && !self.is_given
    }

    /// Returns the path of the approval's page in the console.
    pub(crate) fn path(&self) -> String {
        format!("/console/approvals/{}", self.id)
    }
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Checks whether the command has yet to end.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }
}

impl Command {
    /// Returns the digest of this call. The page sends it with an approval, so that the gateway
    /// approves only this call, even if a server returned some other approval's id.
    pub(crate) fn call_digest(&self) -> String {
        wire::call_digest(&self.proposal.tool.name, Some(&wire::raw(&self.proposal.arguments)))
    }

    /// Returns the token that confirms its preview, if it has one and its tool takes one.
    pub(crate) fn confirmation(&self) -> Option<&str> {
        self.proposal.tool.schema.get("properties")?.get(CONFIRMATION)?;
        self.outcome.as_ref()?.confirmation.as_deref()
    }

    /// Builds the proposal for a follow-up, or refuses one that its status does not allow.
    pub(crate) fn proposal_for(&self, follow_up: FollowUp) -> Result<Proposal> {
        let (mut arguments, mut source) = (self.proposal.arguments.clone(), String::new());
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
                source = typed;
            }
        }
        let proposal = Proposal::new(self.proposal.tool.clone(), &Value::from(arguments));
        let proposal =
            proposal.and_then(|new| new.check_numbers(&source)).map_err(Error::Refused)?;
        Ok(Proposal { attachments: self.proposal.attachments.clone(), ..proposal })
    }
}
