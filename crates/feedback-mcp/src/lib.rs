//! Takes feedback from agents, analyses it in the background, and makes it searchable.
//!
//! Internal to Countersign: these items may change in any release.

mod analysis;
mod data;
mod error;
mod inbox;
mod intake;
mod item;
mod pages;
mod query;
mod scrub;
mod tools;
mod triage;

use std::sync::Arc;

use server_kit::{Blueprint, Server, Setup};
use service::Settings;
use store::Location;

use crate::inbox::Inbox;

pub const BLUEPRINT: Blueprint = Blueprint {
    name: "feedback-mcp",
    namespace: inbox::NAMESPACE,
    about: "Takes feedback from agents, analyses it and makes it searchable",
    port: 8701,
    instructions: "When a tool fails, confuses you, lacks something or works especially well, \
        report it with send_feedback and carry on.",
    claim_setting: None,
    data: &data::DATA,
    set_up: |settings, location| Box::pin(set_up(settings, location)),
};

async fn set_up(settings: &Settings, location: &Location) -> anyhow::Result<Setup> {
    let inbox = Arc::new(Inbox::open(settings, location).await?);
    let summary = inbox.worker.job().analyser.describe();
    let checked = Arc::clone(&inbox);
    let server = Server::new(tools::toolbox(Arc::clone(&inbox))?, summary)
        .with_pages(pages::TITLE, pages::router(inbox.database.clone()))
        .with_database(inbox.database.clone())
        .with_check(move || {
            let inbox = Arc::clone(&checked);
            async move { inbox.worker.job().analyser.check().await }
        })
        .with_task(async move |stop| inbox.worker.run(&stop).await);
    Ok(Setup::On(server))
}
