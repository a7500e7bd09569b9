//! Lets people create announcements and events on a Drupal site by chat, always as drafts.
//!
//! A tool calls the `editor`, which finds the caller's Drupal user and audits the operation. A read comes
//! from `view`. A write passes through `input` and `schedule` to become a `plan`, which `write` previews
//! or carries out. Only `drupal` talks to the site.
//!
//! Internal to Countersign: these items may change in any release.

mod access;
mod audit;
mod config;
mod content;
mod data;
mod doctor;
mod drupal;
mod editor;
mod error;
mod html;
mod input;
mod plan;
mod prompts;
mod schedule;
mod tools;
mod view;
mod write;

use std::sync::Arc;

use server_kit::{Blueprint, Server, Setup};
use service::Settings;
use store::Location;

use crate::{config::Config, editor::Editor};

pub const BLUEPRINT: Blueprint = Blueprint {
    name: "drupal-actions-mcp",
    namespace: "drupal",
    about: "Lets people create Drupal announcements and events by chat",
    port: 8703,
    instructions: "A write first returns a preview. Show it to the person, with its warnings. If \
        they agree, repeat the call with its `confirmation`, and give them the `edit_url`. Ask \
        for an event's time zone.",
    claim_setting: Some(config::CLAIM_SETTING),
    data: &data::DATA,
    set_up: |settings, location| Box::pin(set_up(settings, location)),
};

async fn set_up(settings: &Settings, location: &Location) -> anyhow::Result<Setup> {
    let Some(config) = Config::from_settings(settings)? else {
        return Ok(Setup::Off("set DRUPAL_BASE_URL and DRUPAL_SERVICE_ACCOUNT_KEY".into()));
    };
    let summary =
        format!("{}, for people of {} by their `{}`", config.base_url, config.realm, config.claim);
    let database = data::DATA.open(location).await?;
    let editor = Arc::new(Editor::new(config, &database)?);
    let pages = audit::page::router(editor.audit.clone(), editor.client.config.base_url.clone());
    let toolbox = prompts::ALL.into_iter().fold(
        tools::toolbox(BLUEPRINT.namespace, Arc::clone(&editor))?,
        |toolbox, (name, title, text)| toolbox.with_prompt(name, title, text),
    );
    let server = Server::new(toolbox, summary)
        .with_database(database)
        .with_pages(audit::page::TITLE, pages)
        .with_check(move || doctor::check(Arc::clone(&editor)));
    Ok(Setup::On(server))
}
