//! What `countersign doctor` checks. It posts nothing.

use std::sync::Arc;

use anyhow::{Context, ensure};

use crate::{
    desk::Desk,
    slack::{Address, MessageRange, Ts},
};

/// What every installation uses. Reading a channel is checked by reading it.
const SCOPES: [&str; 4] = ["chat:write", "reactions:write", "users:read", "users:read.email"];

pub(crate) async fn check(desk: Arc<Desk>) -> anyhow::Result<String> {
    let (slack, config) = (&desk.slack, &desk.config);
    let (team, granted) = slack.installation().await.context("`SLACK_BOT_TOKEN`")?;
    let lacks = |scope: &&str| {
        granted.as_ref().is_some_and(|granted| !granted.iter().any(|held| held == scope))
    };
    let missing: Vec<_> = SCOPES.into_iter().filter(lacks).collect();
    ensure!(
        missing.is_empty(),
        "the bot lacks the scopes {}; add them under OAuth & Permissions, and reinstall the app",
        missing.join(", ")
    );

    let (mut readable, mut joinable) = (Vec::new(), Vec::new());
    for address in config.channels().chain(&config.escalate_to) {
        let hears = hear(&desk, address, !lacks(&"channels:join"))
            .await
            .with_context(|| address.to_string())?;
        if hears { &mut readable } else { &mut joinable }.push(address.to_string());
    }
    if let Some(token) = &config.app_token {
        slack
            .socket_url(token)
            .await
            .context("`SLACK_APP_TOKEN`, which needs the scope `connections:write`")?;
    }
    let places = [("can read", readable), ("will join on first use", joinable)]
        .into_iter()
        .filter(|(_, places)| !places.is_empty())
        .map(|(verb, places)| format!("{verb} {}", places.join(", ")));
    let scopes = if granted.is_some() { "has its scopes" } else { "was not told its scopes" };
    Ok(format!(
        "the bot is in `{team}`, {scopes}, and {}",
        places.collect::<Vec<_>>().join(", and ")
    ))
}

/// False for a channel that the bot is not in yet, but will join by itself.
async fn hear(desk: &Desk, address: &Address, may_join: bool) -> anyhow::Result<bool> {
    let channel = desk.slack.conversation(address).await?;
    if !address.is_person() {
        match desk.slack.check_membership(&channel).await {
            Err(absent)
                if absent.is("not_in_channel")
                    && may_join
                    && desk.slack.is_public(&channel).await? =>
            {
                return Ok(false);
            }
            outcome => outcome?,
        }
    }
    // A thread that cannot exist needs the same scope, and disturbs no reading that is in use.
    let (nowhere, now) = (
        MessageRange::Thread(channel, Ts::default().plus_millis(1_000_000_000_000)),
        desk.clock.now(),
    );
    desk.slack.read(&nowhere, now, now + 10_000).await?;
    Ok(true)
}
