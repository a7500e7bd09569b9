//! One reply of the model's: streamed, stored as it comes, and read for commands at its end.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use llm::{Chat, Message, ModelError};
use serde_json::Value;
use store::{Sql, millis, now};
use tokio::{sync::watch, time::Instant};

use super::LEASE;
use crate::{
    agent::Agent,
    catalog::{Catalog, Tool},
    command::Command,
    conversation::{Conversation, MessageState, Role},
    prompt::{self, Prompt},
    proposal::Proposal,
    requester::Requester,
    scan::{self, Completeness, ParsedCall, Scan},
};

const FLUSH: Duration = Duration::from_millis(120);
const MAX_COMMANDS: usize = 8;
const TEMPERATURE: f64 = 0.4;
const ANALYSIS_TEMPERATURE: f64 = 0.2;
const MALFORMED: &str = "Its command could not be read.";
const PANICKED: &str = "An internal error occurred. The operator's log has its cause.";

pub(super) struct Turn {
    pub(super) agent: Arc<Agent>,
    pub(super) requester: Requester,
    pub(super) conversation_id: String,
    pub(super) number: i64,
}

#[derive(Default)]
struct Reply {
    prose: String,
    proposals: Vec<Proposal>,
    notices: Vec<String>,
}

/// What the model wrote, whole.
struct Completion {
    text: String,
    calls: Vec<llm::ToolCall>,
    is_cut_off: bool,
}

/// One model, in one conversation.
struct Generator<'a> {
    agent: &'a Agent,
    conversation: &'a Conversation,
    model: &'a str,
    tools: &'a [Tool],
}

impl Turn {
    /// Boxed, because its end may start the next turn.
    pub(super) fn take(self) -> BoxFuture<'static, ()> {
        async move {
            let (text, so_far) = watch::channel(String::new());
            let tools = OnceLock::new();
            let outcome = tokio::select! {
                outcome = AssertUnwindSafe(self.compose(&text, &tools)).catch_unwind() => {
                    outcome.unwrap_or_else(|_| Err(PANICKED.into()))
                }
                () = self.keep_up(so_far.clone(), &tools) => return,
            };
            let (state, reply) = match outcome {
                Ok(reply) => (MessageState::Done, reply),
                Err(why) => (
                    MessageState::Failed,
                    Reply {
                        prose: prose_so_far(&so_far.borrow(), &tools),
                        notices: vec![why],
                        ..Reply::default()
                    },
                ),
            };
            if let Err(error) = self.finish(state, &reply).await {
                tracing::warn!(%error, "cannot store a reply");
            }
            self.agent.announce();
        }
        .boxed()
    }

    /// Fills `known_tools` before the model writes. The error is for the person.
    async fn compose(
        &self,
        text: &watch::Sender<String>,
        known_tools: &OnceLock<Vec<Tool>>,
    ) -> Result<Reply, String> {
        let agent = &*self.agent;
        let conversation = agent.conversation(&self.requester.caller, &self.conversation_id).await;
        let conversation =
            &conversation.map_err(|_| "The conversation could not be read. Try again.")?;
        let model = &agent.models.choose(conversation.summary.model.as_deref()).await?;

        let since_user_message =
            conversation.messages.iter().rev().take_while(|message| message.role != Role::User);
        let rounds = since_user_message
            .filter(|message| conversation.commands_of(message).next().is_some())
            .count();
        let is_capped = rounds >= agent.config.max_rounds;
        let Catalog { tools, warnings: mut notices } =
            if conversation.summary.uses_tools && !is_capped {
                agent.remote.catalog(&self.requester).await
            } else {
                Catalog::default()
            };
        notices.extend(is_capped.then(|| {
            format!(
                "After {rounds} rounds of commands, the model gets no tools until you write again."
            )
        }));

        let asking =
            Generator { agent, conversation, model, tools: known_tools.get_or_init(|| tools) };
        let (prompt, completion) =
            asking.ask(text).await.map_err(|error| agent.models.explain(&error, model))?;
        notices.extend(prompt.notices.iter().cloned());
        notices.extend(completion.is_cut_off.then(|| "The reply was cut off at its limit.".into()));
        let mut reply = Box::pin(asking.read(&prompt, completion)).await;
        reply.notices.splice(..0, notices);
        if reply.prose.is_empty() && reply.proposals.is_empty() && reply.notices.is_empty() {
            return Err("The model gave an empty reply. Ask again, or choose another model.".into());
        }
        Ok(reply)
    }

    /// Stores the text as it grows, which also shows that the turn is alive. Returns if it was stopped.
    async fn keep_up(&self, mut text: watch::Receiver<String>, tools: &OnceLock<Vec<Tool>>) {
        let mut renewed = Instant::now();
        loop {
            tokio::time::sleep(FLUSH).await;
            if text.has_changed().unwrap_or_default() || renewed.elapsed() > LEASE / 8 {
                let prose = prose_so_far(&text.borrow_and_update(), tools);
                let update = Sql::new("UPDATE messages SET text = ?, deadline = ?")
                    .bind(&prose)
                    .bind(now() + millis(LEASE));
                if self
                    .agent
                    .database
                    .write(self.if_writing(update))
                    .await
                    .is_ok_and(|rows| rows.is_empty())
                {
                    return;
                }
                renewed = Instant::now();
                self.agent.announce();
            }
        }
    }

    async fn finish(&self, state: MessageState, reply: &Reply) -> store::Result<()> {
        let mut transaction = self.agent.database.begin().await?;
        transaction.lock(&self.conversation_id).await?;
        let notices: Vec<_> =
            reply.notices.iter().map(|notice| notice.replace('\n', " ")).collect();
        let update = Sql::new("UPDATE messages SET state = ?, text = ?, notices = ?")
            .bind(<&str>::from(state))
            .bind(&reply.prose)
            .bind(&notices.join("\n"));
        if transaction.run(self.if_writing(update)).await?.is_empty() {
            return Ok(());
        }
        for proposal in &reply.proposals {
            transaction
                .run(Command::insert(&self.conversation_id, self.number, None, proposal))
                .await?;
        }
        self.agent.go_on(transaction, self.requester.clone(), &self.conversation_id).await
    }

    fn if_writing(&self, update: Sql) -> Sql {
        let condition = "WHERE conversation_id = ? AND number = ? AND state = 'writing' AND deadline > ? RETURNING number";
        update.push(condition).bind(&self.conversation_id).bind(self.number).bind(now())
    }
}

fn prose_so_far(text: &str, tools: &OnceLock<Vec<Tool>>) -> String {
    scan::scan(text, Completeness::Streaming, tools.get().map_or(&[], Vec::as_slice)).prose
}

impl Generator<'_> {
    /// Falls back to commands in text, and to a shorter prompt, as the server's refusals require.
    async fn ask(&self, text: &watch::Sender<String>) -> Result<(Prompt, Completion), ModelError> {
        let (config, models) = (&self.agent.config, &self.agent.models);
        let is_analysis = self
            .conversation
            .messages
            .iter()
            .rfind(|message| message.role != Role::Assistant)
            .is_some_and(|last| last.role == Role::Result);
        let temperature = if is_analysis { ANALYSIS_TEMPERATURE } else { TEMPERATURE };
        let mut budget = config.context_tokens - config.reply_tokens();
        loop {
            let is_native = models.has_native_tools(self.model);
            let prompt = prompt::build(self.conversation, self.tools, is_native, budget)
                .ok_or(ModelError::TooLong)?;
            let tools = if is_native { &*prompt.offered } else { &[] };
            match self
                .write(&Chat { tools, temperature, ..self.chat(&prompt.messages) }, Some(text))
                .await
            {
                Err(ModelError::NoTools) if !tools.is_empty() => models.note_no_tools(self.model),
                Err(ModelError::TooLong) => budget = budget * 3 / 5,
                completion => return Ok((prompt, completion?)),
            }
        }
    }

    async fn read(&self, prompt: &Prompt, completion: Completion) -> Reply {
        let Scan { prose, mut attempts, mut is_malformed, invents_result } =
            if self.conversation.summary.uses_tools {
                scan::scan(
                    &completion.text,
                    if completion.is_cut_off {
                        Completeness::Truncated
                    } else {
                        Completeness::Complete
                    },
                    self.tools,
                )
            } else {
                Scan {
                    prose: scan::without_thinking(&completion.text).trim().to_owned(),
                    ..Scan::default()
                }
            };
        // The last call of a reply that was cut off may lack the arguments that were to come.
        for call in completion
            .calls
            .iter()
            .filter(|call| !(completion.is_cut_off && call.arguments.is_empty()))
        {
            let attempt = ParsedCall::from_call(call);
            is_malformed |= attempt.is_none();
            attempts.extend(attempt);
        }
        let (mut proposals, mut faults) =
            (Vec::new(), Vec::from_iter(is_malformed.then(|| MALFORMED.to_owned())));
        for attempt in attempts {
            match Proposal::check(attempt, self.tools) {
                Ok(proposal) => proposals.push(proposal),
                Err(_) if self.tools.is_empty() => faults.push("It has no tools here.".into()),
                Err(fault) => faults.push(fault),
            }
        }
        faults.dedup();
        if proposals.is_empty()
            && !faults.is_empty()
            && !completion.is_cut_off
            && !prompt.offered.is_empty()
        {
            proposals.extend(self.repair(prompt, &completion, &faults.join(" ")).await);
            faults.retain(|_| proposals.is_empty());
        }

        let mut reply = Reply { prose, ..Reply::default() };
        reply.notices.extend(
            faults
                .iter()
                .take(3)
                .map(|fault| format!("The model wrote a command that cannot be used. {fault}")),
        );
        reply.notices.extend(
            invents_result
                .then(|| "The model went on to make up a result, which is not shown.".into()),
        );
        for proposal in proposals {
            let open = self
                .conversation
                .commands
                .iter()
                .filter(|command| command.status.is_open())
                .map(|command| &command.proposal);
            if open.into_iter().any(|earlier| earlier.is_same_call(&proposal)) {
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
        reply
    }

    /// One more try, in which the server lets the model write nothing but a call.
    async fn repair(
        &self,
        prompt: &Prompt,
        completion: &Completion,
        fault: &str,
    ) -> Option<Proposal> {
        let calls =
            completion.calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments));
        let text =
            format!("{:.3000}", calls.fold(completion.text.clone(), |all, call| all + &call));
        let names: Vec<_> =
            prompt.offered.iter().filter_map(|tool| tool.get("name")?.as_str()).collect();
        let request = format!(
            "{fault} Give the call that you meant as JSON: {{\"command\": {{\"tool\": NAME, \"parameters\": {{...}}}}}}. \
             NAME is one of {}, or none if no tool fits.",
            names.join(", ")
        );
        let messages = [
            &*prompt.messages,
            &[Message::Assistant { text, calls: Vec::new() }, Message::User(request)],
        ]
        .concat();
        let schema = prompt::repair_schema(&prompt.offered);
        let repaired =
            self.write(&Chat { schema: Some(&schema), ..self.chat(&messages) }, None).await.ok()?;
        let json: Value = serde_json::from_str(scan::without_thinking(&repaired.text)).ok()?;
        Proposal::check(ParsedCall::from_json(json.get("command")?)?, self.tools).ok()
    }

    fn chat<'a>(&'a self, messages: &'a [Message]) -> Chat<'a> {
        let config = &self.agent.config;
        Chat {
            model: self.model,
            messages,
            tools: &[],
            schema: None,
            temperature: 0.0,
            context_tokens: config.context_tokens,
            reply_tokens: config.reply_tokens(),
        }
    }

    async fn write(
        &self,
        chat: &Chat<'_>,
        so_far: Option<&watch::Sender<String>>,
    ) -> Result<Completion, ModelError> {
        let mut reply = self.agent.models.server.chat(chat).await?;
        while reply.advance().await? {
            so_far.inspect(|text| text.send_modify(|text| text.clone_from(&reply.text)));
        }
        Ok(Completion {
            calls: reply.calls().cloned().collect(),
            is_cut_off: reply.is_cut_off,
            text: reply.text,
        })
    }
}
