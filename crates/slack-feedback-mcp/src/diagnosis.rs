//! What `countersign doctor` checks. It posts nothing.

use std::sync::Arc;

use anyhow::{Context, ensure};

use crate::{
    desk::Desk,
    slack::{Address, Place, Ts},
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

    let places: Vec<_> = config.channels().chain(&config.escalate_to).collect();
    for address in &places {
        hear(&desk, address).await.with_context(|| address.to_string())?;
    }
    if let Some(token) = &config.app_token {
        slack
            .socket_url(token)
            .await
            .context("`SLACK_APP_TOKEN`, which needs the scope `connections:write`")?;
    }
    let places: Vec<_> = places.iter().map(ToString::to_string).collect();
    let scopes = if granted.is_some() { "has its scopes" } else { "was not told its scopes" };
    Ok(format!("the bot is in `{team}`, {scopes}, and can read {}", places.join(", ")))
}

async fn hear(desk: &Desk, address: &Address) -> anyhow::Result<()> {
    let channel = desk.slack.conversation(address).await?;
    if !address.is_person() {
        desk.slack.check_membership(&channel).await?;
    }
    // A thread that cannot exist needs the same scope, and disturbs no reading that is in use.
    let (nowhere, now) =
        (Place::Thread(channel, Ts::default().plus_millis(1_000_000_000_000)), desk.clock.now());
    desk.slack.read(&nowhere, now, now + 10_000).await?;
    Ok(())
}
