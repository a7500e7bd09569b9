//! Generating one reply: prompting the model, and reading commands out of its output.

use std::sync::Arc;

use llm::{Chat, Message, ModelError};
use serde_json::Value;

use super::draft::Draft;
use crate::{
    catalog::{Catalog, Tool},
    config::Config,
    conversation::{Conversation, Reply},
    models::Models,
    prompt::{self, Prompt},
    proposal::Proposal,
    remote::Remote,
    requester::Requester,
    scan::{self, Completeness, ParsedCall, Scan},
};

/// The most commands that one reply may propose.
const MAX_COMMANDS: usize = 8;
/// The most notices about unusable commands that one reply shows.
const MAX_ERRORS_SHOWN: usize = 3;
const TEMPERATURE: f64 = 0.4;
/// The temperature for explaining a command's result.
const EXPLANATION_TEMPERATURE: f64 = 0.2;

/// Generates replies. It stores nothing.
pub(crate) struct Generator {
    pub(crate) config: Config,
    pub(crate) models: Arc<Models>,
    pub(crate) remote: Arc<Remote>,
}

/// What stays the same over the model requests of one turn.
struct TurnContext<'a> {
    config: &'a Config,
    models: &'a Models,
    conversation: &'a Conversation,
    model: &'a str,
    tools: &'a [Tool],
}

/// The model's whole output for one request.
#[derive(Default)]
struct Completion {
    text: String,
    calls: Vec<llm::ToolCall>,
    is_cut_off: bool,
    /// Whether the server could not read a native call, and so has not passed it on.
    has_lost_call: bool,
}

impl Completion {
    /// The text and the native calls, as one text.
    fn as_text(&self) -> String {
        let calls = self.calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments));
        [self.text.clone()].into_iter().chain(calls).collect()
    }
}

impl Generator {
    /// Generates the next reply, streaming its text into `draft`. The error is a message for the person.
    pub(super) async fn reply(
        &self,
        requester: &Requester,
        conversation: &Conversation,
        draft: &Draft,
    ) -> Result<Reply, String> {
        let Self { config, models, .. } = self;
        let model = &models.choose(conversation.summary.model.as_deref()).await?;
        let Catalog { tools, warnings: mut notices } = self.catalog(requester, conversation).await;
        let turn =
            TurnContext { config, models, conversation, model, tools: draft.set_tools(tools) };

        let (prompt, completion) =
            turn.ask(draft).await.map_err(|error| models.explain(&error, model))?;
        notices.extend(prompt.notices.iter().cloned());
        if completion.is_cut_off {
            notices.push("The reply was cut off at its limit.".into());
        }
        let mut reply = Box::pin(turn.interpret(&prompt, &completion)).await;
        if reply.prose.is_empty() && reply.proposals.is_empty() && reply.notices.is_empty() {
            return Err("The model gave an empty reply. Ask again, or choose another model.".into());
        }
        reply.notices.splice(..0, notices);
        Ok(reply)
    }

    /// Lists the tools for this turn. There are none if they are switched off, or if the model has
    /// used up its rounds.
    async fn catalog(&self, requester: &Requester, conversation: &Conversation) -> Catalog {
        let rounds = conversation.rounds_since_user_message();
        if rounds >= self.config.max_rounds {
            let warning = format!(
                "After {rounds} rounds of commands, the model gets no tools until you write again."
            );
            Catalog { tools: Vec::new(), warnings: vec![warning] }
        } else if conversation.summary.uses_tools {
            self.remote.catalog(requester).await
        } else {
            Catalog::default()
        }
    }
}

impl TurnContext<'_> {
    /// Prompts the model. If the server refuses native tools or the prompt's length, tries again
    /// with commands in text or with a shorter prompt.
    async fn ask(&self, draft: &Draft) -> Result<(Prompt, Completion), ModelError> {
        let temperature = if self.conversation.last_input_is_result() {
            EXPLANATION_TEMPERATURE
        } else {
            TEMPERATURE
        };
        let mut budget = self.config.context_tokens - self.config.reply_tokens();
        loop {
            let is_native = self.models.has_native_tools(self.model);
            let prompt = prompt::build(self.conversation, self.tools, is_native, budget)
                .ok_or(ModelError::TooLong)?;
            let tools = if is_native { &*prompt.offered } else { &[] };
            let chat = Chat { tools, temperature, ..self.chat(&prompt.messages) };
            match self.complete(&chat, draft).await {
                Err(ModelError::NoTools) if !tools.is_empty() => {}
                Err(ModelError::BadToolCall) => {
                    return Ok((
                        prompt,
                        Completion { has_lost_call: true, ..Completion::default() },
                    ));
                }
                Err(ModelError::TooLong) => budget = budget * 3 / 5,
                completion => return Ok((prompt, completion?)),
            }
        }
    }

    /// Turns the model's output into a reply. If it has calls and none is valid, tries one repair.
    async fn interpret(&self, prompt: &Prompt, completion: &Completion) -> Reply {
        let Scan { prose, calls, is_malformed, invents_result } = self.scan(completion);
        let (mut proposals, mut errors) = self.validate(completion, calls, is_malformed);
        let needs_repair = proposals.is_empty() && !errors.is_empty();
        let can_repair = !completion.is_cut_off && !prompt.offered.is_empty();
        if needs_repair
            && can_repair
            && let Some(repaired) = self.repair(prompt, completion, &errors.join(" ")).await
        {
            proposals.push(repaired);
            errors.clear();
        }

        let mut reply = Reply { prose, ..Reply::default() };
        for error in errors.iter().take(MAX_ERRORS_SHOWN) {
            reply.notices.push(format!("The model wrote a command that cannot be used. {error}"));
        }
        if invents_result {
            reply.notices.push("The model went on to make up a result, which is not shown.".into());
        }
        self.add_proposals(&mut reply, proposals);
        reply
    }

    /// Separates the prose from the calls in the text.
    fn scan(&self, Completion { text, is_cut_off, .. }: &Completion) -> Scan {
        if self.conversation.summary.uses_tools {
            let completeness =
                if *is_cut_off { Completeness::Truncated } else { Completeness::Complete };
            scan::scan(text, completeness, self.tools)
        } else {
            Scan { prose: scan::without_thinking(text).trim().to_owned(), ..Scan::default() }
        }
    }

    /// Checks the calls `in_text`, and then the native ones, against their tools. Returns the valid
    /// ones, and what is wrong with the rest.
    fn validate(
        &self,
        completion: &Completion,
        in_text: Vec<ParsedCall>,
        mut is_malformed: bool,
    ) -> (Vec<Proposal>, Vec<String>) {
        let mut calls: Vec<_> = in_text.into_iter().map(|call| (call, None)).collect();
        // The last call of a reply that was cut off may lack the arguments that were to come.
        for native in completion
            .calls
            .iter()
            .filter(|call| !(completion.is_cut_off && call.arguments.is_empty()))
        {
            match ParsedCall::from_native(native) {
                Some(call) => calls.push((call, Some(native.attachments.clone()))),
                None => is_malformed = true,
            }
        }
        let (mut proposals, mut errors, source) = (Vec::new(), Vec::new(), completion.as_text());
        if is_malformed || completion.has_lost_call {
            errors.push("Its command could not be read.".to_owned());
        }
        for (call, attachments) in calls {
            match Proposal::check(call, self.tools)
                .and_then(|proposal| proposal.check_numbers(&source))
            {
                Ok(proposal) => proposals.push(Proposal { attachments, ..proposal }),
                Err(_) if self.tools.is_empty() => errors.push("It has no tools here.".into()),
                Err(error) => errors.push(error),
            }
        }
        errors.dedup();
        (proposals, errors)
    }

    /// Adds proposals to `reply`, leaving out duplicates and those over the limit.
    fn add_proposals(&self, reply: &mut Reply, proposals: Vec<Proposal>) {
        for proposal in proposals {
            let is_waiting = self.conversation.commands.iter().any(|command| {
                command.status.is_open() && command.proposal.is_same_call(&proposal)
            });
            if is_waiting {
                reply.notices.push(format!(
                    "The model proposed `{}` again, which is already waiting above.",
                    proposal.tool.name
                ));
            } else if reply.proposals.len() == MAX_COMMANDS {
                reply.notices.push(format!("Only the first {MAX_COMMANDS} commands are shown."));
                break;
            } else if !reply.proposals.iter().any(|earlier| earlier.is_same_call(&proposal)) {
                reply.proposals.push(proposal);
            }
        }
    }

    /// Asks once more for the call that the model meant, with its output constrained by a schema.
    async fn repair(
        &self,
        prompt: &Prompt,
        completion: &Completion,
        errors: &str,
    ) -> Option<Proposal> {
        let output = completion.as_text();
        let names: Vec<_> =
            prompt.offered.iter().filter_map(|tool| tool.get("name")?.as_str()).collect();
        let request = format!(
            "{errors} Give the call that you meant as JSON: {{\"command\": {{\"tool\": NAME, \"parameters\": {{...}}}}}}. \
             NAME is one of {}, or none if no tool fits.",
            names.join(", ")
        );
        let mut messages = prompt.messages.clone();
        let text =
            if output.is_empty() { "(a tool call)".into() } else { format!("{output:.3000}") };
        messages.push(Message::Assistant { text, calls: Vec::new() });
        messages.push(Message::User(request));

        let schema = prompt::repair_schema(&prompt.offered);
        let chat = Chat { schema: Some(&schema), ..self.chat(&messages) };
        let repaired = self.models.server.chat_for_json(&chat).await.ok()?;
        let json: Value = serde_json::from_str(scan::without_thinking(&repaired)).ok()?;
        let proposal =
            Proposal::check(ParsedCall::from_json(json.get("command")?)?, self.tools).ok()?;
        let attachments = completion.calls.first().map(|call| call.attachments.clone());
        Proposal { attachments, ..proposal }.check_numbers(&repaired).ok()
    }

    /// Builds a request with no tools and no schema, at temperature 0.
    fn chat<'a>(&'a self, messages: &'a [Message]) -> Chat<'a> {
        Chat {
            model: self.model,
            messages,
            tools: &[],
            schema: None,
            temperature: 0.0,
            context_tokens: self.config.context_tokens,
            reply_tokens: self.config.reply_tokens(),
        }
    }

    /// Sends a request and reads its output to the end, with the text so far in `draft`.
    async fn complete(&self, chat: &Chat<'_>, draft: &Draft) -> Result<Completion, ModelError> {
        let mut stream = self.models.server.chat(chat).await?;
        while stream.advance().await? {
            draft.set_text(&stream.text);
        }
        Ok(Completion {
            calls: stream.calls(),
            is_cut_off: stream.is_cut_off,
            text: stream.text,
            has_lost_call: false,
        })
    }
}
