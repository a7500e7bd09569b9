//! Reactions as responses. They come with every reading of a message, and need no scope of their own.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    desk::Desk,
    model::question::Question,
    model::response::{Response, Source},
    responses::observation::Observation,
    slack::{Reaction, Ts},
};

impl Desk {
    /// Adds people's reactions in the question's threads to `heard.responses`.
    pub(crate) async fn gather_reactions(
        &self,
        question: &Question,
        observation: &mut Observation,
    ) {
        let mut reactions = find(question, observation, self.clock.now());
        let users: BTreeSet<_> = reactions.iter().map(|reaction| reaction.author.clone()).collect();
        let bots =
            users.into_iter().map(async |user| self.slack.is_bot(&user).await.then_some(user));
        let bots: BTreeSet<_> =
            futures::future::join_all(bots).await.into_iter().flatten().collect();
        reactions.retain(|reaction| !bots.contains(&reaction.author));
        observation.responses.extend(reactions);
        observation.responses.sort_by_key(|response| response.ts);
    }
}

/// One that has been recorded keeps its `ts`. Any other gets one from `now` that nothing else has.
fn find(question: &Question, observation: &Observation, now: i64) -> Vec<Response> {
    let stored = observation.stored.iter().map(|stored| &stored.response);
    let mut taken: BTreeSet<_> =
        stored.clone().chain(&observation.responses).map(|response| response.ts).collect();
    let known: BTreeMap<_, _> = stored
        .filter(|response| response.source == Source::Reaction)
        .map(|response| (response.key(), response.ts))
        .collect();

    let mut found = BTreeMap::new();
    for (asked, parent) in question.threads() {
        for message in observation.in_thread(&asked.channel, parent) {
            for Reaction { user, emoji } in &message.reactions {
                let mut response = Response {
                    source: Source::Reaction,
                    channel: asked.channel.clone(),
                    ts: Ts::default(),
                    asked: asked.ts,
                    under: Some(parent).filter(|&parent| parent != asked.ts),
                    on: Some(message.ts),
                    author: user.clone(),
                    text: emoji.clone(),
                    edited: false,
                };
                response.ts = known.get(&response.key()).copied().unwrap_or_else(|| {
                    let mut ts = asked.slack_time(now).max(message.ts).next();
                    while !taken.insert(ts) {
                        ts = ts.next();
                    }
                    ts
                });
                found.insert(response.key(), response);
            }
        }
    }
    found.into_values().collect()
}
