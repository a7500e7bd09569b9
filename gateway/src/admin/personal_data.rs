//! Exporting and erasing a person: in the gateway's own database, and by asking its upstreams.

use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::http::{StatusCode, header};
use identity::{Profile, TokenKind};
use store::{Errand, PersonalData, Report};
use url::Url;

use super::Installation;
use crate::{
    auth::People,
    config::{HttpTarget, Namespace, Target},
    db::DATA,
};

/// An erasure on SQLite rewrites the whole file.
const PATIENCE: Duration = Duration::from_mins(10);

/// What came of asking an upstream.
pub enum Custody {
    Done(Report),
    /// It is not one of ours, or turned us away: the text says which.
    Refused(String),
    /// It has no such route, or is not trusted.
    NotOffered,
    Failed(anyhow::Error),
}

impl People {
    pub async fn personal_data(&self, person: &Profile, errand: &Errand) -> anyhow::Result<Report> {
        let (realm, subject) = (&*person.realm, &*person.subject);
        let data = PersonalData { part: &DATA, database: &self.0, realm, subject };
        if matches!(errand, Errand::Export) {
            return data.run(errand).await;
        }
        let mut report = data.run(&Errand::Count).await?;
        report.remains.extend(self.services_of(person).await?.iter().map(|service| {
            format!("`{service}` loses the credential that they owned or made. Its data stays until you erase that subject too.")
        }));
        if matches!(errand, Errand::Count) {
            return Ok(report);
        }
        // Deleting a grant would leave its tokens working, so they are ended first.
        let mut transaction = self.0.begin().await?;
        crate::auth::end_access(&mut transaction, realm, subject, "erased").await?;
        transaction.commit().await?;
        data.run(errand).await.map(|_| report)
    }
}

impl Installation {
    /// Passes `errand` to each configured upstream, and gives what came of it, by namespace.
    pub async fn ask_upstreams(
        &self,
        person: &Profile,
        errand: &Errand,
    ) -> anyhow::Result<Vec<(String, Custody)>> {
        let (keys, mut outcomes) = (self.keys().await?, Vec::new());
        for (Namespace(namespace), upstream) in self.config()?.upstreams {
            let outcome = match &upstream.target {
                Target::Http(target) if target.trusted => {
                    let token = keys.mint_brief(TokenKind::Custody(&namespace), person).await?;
                    ask(target, &token, errand).await.unwrap_or_else(Custody::Failed)
                }
                _ => Custody::NotOffered,
            };
            outcomes.push((namespace, outcome));
        }
        Ok(outcomes)
    }
}

async fn ask(target: &HttpTarget, token: &str, errand: &Errand) -> anyhow::Result<Custody> {
    // Beside `/mcp`, as a server's pages are.
    let endpoint: Url = target.url.to_string().trim_end_matches('/').parse()?;
    let url = endpoint.join(wire::PERSONAL_DATA_PATH.trim_start_matches('/'))?;
    let mut headers = target.headers.clone();
    headers.remove(header::AUTHORIZATION);
    let client = service::http_client(&url).no_proxy().timeout(PATIENCE).build()?;
    let response = client.post(url).headers(headers).bearer_auth(token).json(errand).send().await;
    let response =
        response.map_err(|error| anyhow!("it does not answer: {}", service::root_cause(&error)))?;

    let status = response.status();
    let text = response.text().await.context("its answer broke off")?;
    let described = format!("it answered HTTP {}: {:.200}", status.as_u16(), text.trim());
    Ok(match serde_json::from_str(&text) {
        Ok(report) if status.is_success() => Custody::Done(report),
        _ if matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) => {
            Custody::NotOffered
        }
        _ if status.is_server_error() => Custody::Failed(anyhow!(described)),
        _ => Custody::Refused(described),
    })
}
