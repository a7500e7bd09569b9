//! Chat with a model that proposes commands, and run only what a person approves.
//!
//! Internal to Countersign: these items may change in any release.

mod agent;
mod catalog;
mod command;
mod config;
mod conversation;
mod data;
mod error;
#[doc(hidden)]
pub mod fuzzing;
mod models;
mod pages;
mod prompt;
mod proposal;
mod remote;
mod report;
mod requester;
mod runner;
mod scan;
mod storage;
mod tools;
mod turn;

use std::sync::Arc;

use server_kit::{Blueprint, LOGINS, Server, Setup};
use service::Settings;
use store::Location;

use crate::{agent::Agent, models::Models};

pub const BLUEPRINT: Blueprint = Blueprint {
    name: "command-agent-mcp",
    namespace: "agent",
    about: "Chats with a model that proposes commands, and runs only what a person approves",
    port: 8705,
    instructions: "Give the person the `link` from chat: only they can run its commands. \
        get_conversation then has the results.",
    claim_setting: None,
    data: &data::DATA,
    set_up: |settings, location| Box::pin(set_up(settings, location)),
};

async fn set_up(settings: &Settings, location: &Location) -> anyhow::Result<Setup> {
    let Some(models) = Models::from_settings(settings)? else {
        return Ok(Setup::Off("set OLLAMA_HOST, or LLM_BASE_URL".into()));
    };
    let database = data::DATA.open(location).await?;
    let agent = Agent::new(database.clone(), models, settings)?;
    let checked = Arc::clone(&agent);
    let server = Server::new(
        tools::toolbox(BLUEPRINT.namespace, Arc::clone(&agent))?,
        agent.models.describe(),
    )
    .with_delegation()
    .with_pages(pages::TITLE, pages::router(Arc::clone(&agent)))
    .with_login_links(database.clone())
    .with_database(database)
    .with_check(move || {
        let agent = Arc::clone(&checked);
        async move { agent.models.check(&agent.turns.generator.config).await }
    })
    .with_task(async move |stop| agent.drain_after(&stop).await);
    Ok(Setup::On(server))
}
