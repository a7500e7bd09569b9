//! What Socket Mode brings. Clicks come only this way; everything else just wakes whoever waits.

use std::{sync::Arc, time::Duration};

use secrecy::SecretString;
use store::Sql;
use tokio::time::Instant;

use crate::{
    desk::Desk,
    model::response::{Response, Source},
    posts::render,
    slack::{Event, IS_ASKING, MessageRange, SlackError},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_mins(2);

/// Stays connected for ever, if there is an app token.
pub(crate) async fn follow(desk: Arc<Desk>) {
    let Some(token) = &desk.config.app_token else { return };
    let mut pause = FIRST_PAUSE;
    loop {
        let started = Instant::now();
        let outcome = attend(&desk, token).await;
        if started.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        if let Err(cause) = outcome {
            tracing::warn!("Slack's buttons do not work until Socket Mode reconnects: {cause:#}");
            pause = pause
                .max(cause.downcast_ref().and_then(SlackError::retry_after).unwrap_or_default());
        }
        tokio::time::sleep(pause.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn attend(desk: &Arc<Desk>, token: &SecretString) -> anyhow::Result<()> {
    let mut socket = desk.slack.connect(token).await?;
    tracing::info!("Socket Mode is connected");
    desk.news.send_replace(());
    while let Some((id, event)) = socket.next().await? {
        // Stored before it is acknowledged. Otherwise Slack shows the person that it failed.
        match handle(desk, event).await {
            Ok(()) => socket.acknowledge(&id).await?,
            Err(error) => tracing::error!(%error, "cannot store an event from Slack"),
        }
    }
    Ok(())
}

async fn handle(desk: &Arc<Desk>, event: Event) -> store::Result<()> {
    match event {
        Event::Click { channel, message, user, value, at } => {
            let click = Response {
                source: Source::Button,
                channel,
                ts: at,
                asked: message,
                under: None,
                on: None,
                author: user,
                text: value,
                edited: false,
            };
            store_click(desk, click).await?;
        }
        Event::Change { channel, thread: Some(thread) } => {
            desk.slack.mark_changed(&MessageRange::Thread(channel, thread)).await?;
        }
        Event::Change { .. } => {}
        Event::Other => return Ok(()),
    }
    desk.news.send_replace(());
    Ok(())
}

/// The click's text is still the button's value, which is the option's place.
async fn store_click(desk: &Arc<Desk>, mut click: Response) -> store::Result<()> {
    let posted_as = Sql::new("id IN (SELECT question FROM posts WHERE channel = ? AND ts = ? AND")
        .bind(&click.channel)
        .bind(&click.asked.to_string())
        .push(IS_ASKING)
        .push(")");
    let Some(question) = desk.find(posted_as).await?.filter(|question| !question.has_ended())
    else {
        return Ok(());
    };
    let Some(option) =
        click.text.parse().ok().and_then(|place: usize| question.content.options.get(place))
    else {
        return Ok(());
    };
    click.text.clone_from(option);
    desk.record(&question.id, &[&click], false).await?;

    // Slack shows nothing for a click, so the thread is told whenever someone's choice changes.
    let stored = desk.stored(&question.id).await?;
    let earlier = stored.iter().map(|stored| &stored.response).filter(|other| {
        other.source == Source::Button
            && (&other.author, other.asked) == (&click.author, click.asked)
            && other.ts < click.ts
    });
    if earlier.max_by_key(|other| other.ts).is_some_and(|last| last.text == click.text) {
        return Ok(());
    }
    let purpose = format!("click {} {}", click.author, click.ts);
    let lead = if question.may_answer(&click.author) {
        "chose"
    } else {
        "is not among those who may answer, and chose"
    };
    let (desk, card) =
        (Arc::clone(desk), render::note(&format!("<@{}> {lead}: ", click.author), option));
    tokio::spawn(async move {
        if desk.require_allowed(&question).await.is_ok() {
            let _ = desk
                .slack
                .post_once((&question.id, &purpose), &click.channel, Some(click.asked), &card)
                .await;
        }
    });
    Ok(())
}
