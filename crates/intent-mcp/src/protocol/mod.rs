//! The backend that is a client of Index Network's protocol server, as it was until February 2026.

mod client;
mod form;
mod matches;
mod reply;
mod submit;

use std::{panic::AssertUnwindSafe, time::Duration};

use anyhow::ensure;
use async_trait::async_trait;
use client::{Client, Effect, UserClient};
use futures::FutureExt;
use identity::{Credential, Exchange, ExchangeError, ExchangeTerms};
use reply::{intent_in, list, read_intent};
use reqwest::Method;
use serde_json::{Value, json};
use service::Settings;
use submit::submit;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;
use url::Url;

use crate::{
    backend::{Backend, Change, Filter, Page, RequestContext},
    embedded::Introductions,
    error::{Error, Result, refuse},
    extractions::{Extractions, Work},
    intent::{Extraction, Intent, Listing, Matches},
    submission::Submission,
};

/// Describes the Privy token exchange, with the endpoints of both its versions. The gateway performs
/// it, or this server does when it runs alone.
pub(crate) fn exchange_terms() -> ExchangeTerms {
    ExchangeTerms {
        endpoints: vec!["/token/privy/access-token".into(), "/privy/access-token".into()],
        requires_scope: Some("privy:token:exchange".into()),
        token_field: Some("privyAccessToken".into()),
        ..ExchangeTerms::default()
    }
}

pub(crate) struct Protocol {
    client: Client,
    exchange: Exchange,
    extractions: Extractions,
    running: TaskTracker,
}

impl Protocol {
    pub(crate) fn new(
        url: &Url,
        settings: &Settings,
        extractions: Extractions,
    ) -> anyhow::Result<Self> {
        let timeout = settings.number("PROTOCOL_API_TIMEOUT_MS", 1..=3_600_000)?.unwrap_or(60_000);
        Ok(Self {
            client: Client::new(url, Duration::from_millis(timeout.into()))?,
            exchange: Exchange::new(exchange_terms()),
            extractions,
            running: TaskTracker::new(),
        })
    }

    async fn user_client(
        &self,
        RequestContext { caller, headers }: RequestContext<'_>,
    ) -> Result<UserClient> {
        let credential = if caller.is_from_outside() {
            self.exchange.credential(caller, headers).await?
        } else {
            let given = headers
                .get(wire::CREDENTIAL_HEADER)
                .and_then(|value| Credential::new(value.to_str().ok()?));
            given.ok_or(Error::Refused(
                "Index Network needs your own Privy token, and none came with the call. The operator must give this \
                 server's table in the gateway a `credential`, or run it with `--issuer`."
                    .into(),
            ))?
        };
        Ok(self.client.for_user(credential))
    }
}

#[async_trait]
impl Backend for Protocol {
    fn describe(&self) -> String {
        format!("Index Network at {}", self.client.base)
    }

    async fn check(&self) -> anyhow::Result<String> {
        let status = self.client.probe().await.map_err(|error| {
            anyhow::anyhow!("cannot reach `PROTOCOL_API_URL`: {}", service::root_cause(&error))
        })?;
        ensure!(
            status == 401,
            "`PROTOCOL_API_URL` answered {status} where it should ask for a token; it must end in `/api`, of a version from before February 2026"
        );
        Ok(format!("{} answers, and asks for a token", self.client.base))
    }

    async fn run_background_work(&self, stop: &CancellationToken) {
        stop.cancelled().await;
        self.running.close();
        self.running.wait().await;
    }

    fn max_text_chars(&self) -> usize {
        form::MAX_TEXT_CHARS
    }

    fn introductions(&self) -> Option<&Introductions> {
        None
    }

    async fn extract(
        &self,
        context: RequestContext<'_>,
        submission: Submission,
    ) -> Result<Extraction> {
        if submission.preview {
            return refuse(
                "Index Network has no `preview`: it saves whatever it finds. Nothing was sent. Agree on the wording with the person, then send that with `verbatim`.",
            );
        }
        if submission.incognito && !submission.needs_no_model() {
            return refuse(
                "Index Network cannot extract `incognito`: it shares what it finds at once. Nothing was sent. Send each intent by itself, with `verbatim`.",
            );
        }
        let (until, client) = (self.extractions.deadline(), self.user_client(context).await?);
        let longest = Work::InProcess(self.client.timeout + Duration::from_secs(5));
        let (id, transaction) = self.extractions.begin(&context.owner(), longest).await?;
        transaction.commit().await?;
        let (extractions, own_id) = (self.extractions.clone(), id.clone());
        let work = async move {
            // Without an outcome, the caller would be told that the server had stopped.
            let outcome = AssertUnwindSafe(submit(&client, submission)).catch_unwind().await;
            let outcome = outcome
                .unwrap_or_else(|_| Err(Effect::Writes.failure("An internal error occurred.")));
            extractions.finish(&own_id, &outcome).await;
        };
        self.running.spawn(work.in_current_span());
        self.extractions.wait_and_delete(&context.owner(), &id, until).await
    }

    async fn extraction(&self, context: RequestContext<'_>, id: &str) -> Result<Extraction> {
        self.extractions.wait(&context.owner(), id, self.extractions.deadline()).await
    }

    async fn matches(&self, context: RequestContext<'_>, filter: Filter) -> Result<Matches> {
        matches::find(&self.user_client(context).await?, &filter).await
    }

    async fn list(
        &self,
        context: RequestContext<'_>,
        archived: bool,
        page: Page,
    ) -> Result<Listing> {
        let request = json!({ "page": page.number(), "limit": page.size(), "archived": archived });
        let reply = self
            .user_client(context)
            .await?
            .json(Effect::Reads, Method::POST, "/intents/list", Some(request))
            .await?;
        if !reply.get("intents").is_some_and(Value::is_array) {
            return refuse("Index Network's answer is no list. Try again later.");
        }
        let pages = reply.pointer("/pagination/total").and_then(Value::as_u64).unwrap_or_default();
        Ok(Listing {
            intents: list(&reply, "intents").filter_map(|json| read_intent(json, Some(archived))).collect(),
            next_page: (pages > page.number().into()).then(|| page.number() + 1),
            notes: vec!["Index Network lists an intent only once it is in a community, so new ones may be missing.".into()],
        })
    }

    async fn update(
        &self,
        context: RequestContext<'_>,
        id: &str,
        change: Change,
    ) -> Result<Intent> {
        if change.payload.is_none() && change.incognito.is_none() {
            return refuse(
                "Index Network keeps no `stance` or `counterpart`. Nothing was changed.",
            );
        }
        let members =
            [("payload", json!(change.payload)), ("isIncognito", json!(change.incognito))];
        let request = members.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let (client, path) = (self.user_client(context).await?, format!("/intents/{id}"));
        let reply = client.json(Effect::Writes, Method::PUT, &path, Some(request)).await?;
        if reply.get("intent").is_some() {
            return intent_in(&reply, Effect::Writes, None);
        }
        let current = client.json(Effect::Reads, Method::GET, &path, None).await;
        current.and_then(|reply| intent_in(&reply, Effect::Reads, None)).map_err(|_| {
            Error::OutcomeUnknown(
                "It was changed, but could not be read back. Do not repeat it.".into(),
            )
        })
    }

    async fn set_archived(
        &self,
        context: RequestContext<'_>,
        id: &str,
        archived: bool,
    ) -> Result<Intent> {
        let (client, path) = (self.user_client(context).await?, format!("/intents/{id}"));
        // Read first, so that a write that worked is never followed by an error.
        let intent = intent_in(
            &client.json(Effect::Reads, Method::GET, &path, None).await?,
            Effect::Reads,
            Some(archived),
        )?;
        let route = if archived { "archive" } else { "unarchive" };
        client.json(Effect::Writes, Method::PATCH, &format!("{path}/{route}"), None).await?;
        Ok(intent)
    }
}

impl From<ExchangeError> for Error {
    fn from(error: ExchangeError) -> Self {
        if error.needs_sign_in() {
            Self::SignIn(error.to_string())
        } else {
            Self::Refused(error.to_string())
        }
    }
}
