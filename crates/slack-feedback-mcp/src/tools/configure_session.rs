use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{db::sessions::Session, desk::Desk};

pub(super) struct ConfigureSession;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// To change a session. What you leave out stays.
    session_id: Option<String>,
    /// Shown with each question, such as the project's name.
    #[schemars(length(max = 80))]
    label: Option<String>,
    /// One that the operator allows, by name or id.
    channel: Option<String>,
    /// Who is notified: email addresses or Slack member ids. An empty list is nobody.
    #[schemars(length(max = 8))]
    mention: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    session_id: String,
    label: Option<String>,
    channel: String,
    mention: Vec<String>,
}

impl Tool for ConfigureSession {
    const NAME: &str = "configure_session";
    const TITLE: &str = "Set up a session";
    const DESCRIPTION: &str = "Start or change a session: a label, a channel and people to mention for your questions. \
        Use it when the person may run several agents, and pass its id to send_question.";
    const EFFECT: Effect = Effect::Adds { idempotent: false };
    const OPEN_WORLD: bool = true;

    type State = Desk;
    type Input = Input;
    type Output = Output;

    async fn run(desk: &Desk, input: Input, call: &Call) -> Result<Output, ToolError> {
        let mut session = match &input.session_id {
            Some(id) => desk.session(&call.caller, id).await?,
            None => Session::default(),
        };
        session.label = input.label.map(|label| label.trim().to_owned()).or(session.label);
        if let Some(channel) = &input.channel {
            session.channel = Some(desk.allowed_channel(channel, false).await?);
        }
        if let Some(people) = &input.mention {
            session.mention = desk.members("mention", people).await?;
        }
        let session_id =
            desk.save_session(&call.caller, input.session_id.as_deref(), &session).await?;
        let channel = session.channel.unwrap_or_else(|| desk.config.channel.to_string());
        Ok(Output { session_id, label: session.label, channel, mention: session.mention })
    }
}
