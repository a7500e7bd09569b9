//! The trait that the tools call, and its arguments.

use async_trait::async_trait;
use identity::Caller;
use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::Owner;
use tokio_util::sync::CancellationToken;

use crate::{
    embedded::Introductions,
    error::{Error, Result},
    intent::{Extraction, Intent, Listing, Matches, Stance},
    submission::Submission,
};

/// Where intents are kept and matched: in this server, or by Index Network.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Describes the backend in one line, for the operator.
    fn describe(&self) -> String;
    /// Tests the services that the backend needs, for `countersign doctor`.
    async fn check(&self) -> anyhow::Result<String>;
    /// Runs the background work until `stop` is cancelled.
    async fn run_background_work(&self, stop: &CancellationToken);
    /// The most characters that are read of each text, file and page.
    fn max_text_chars(&self) -> usize;
    /// Returns the introductions, if this backend keeps any.
    fn introductions(&self) -> Option<&Introductions>;

    /// Saves the intents in a submission. If that takes too long, returns a job id instead.
    async fn extract(
        &self,
        context: RequestContext<'_>,
        submission: Submission,
    ) -> Result<Extraction>;
    /// Waits for an extraction that outlasted its call.
    async fn extraction(&self, context: RequestContext<'_>, id: &str) -> Result<Extraction>;
    async fn matches(&self, context: RequestContext<'_>, filter: Filter) -> Result<Matches>;
    async fn list(
        &self,
        context: RequestContext<'_>,
        archived: bool,
        page: Page,
    ) -> Result<Listing>;
    async fn update(&self, context: RequestContext<'_>, id: &str, change: Change)
    -> Result<Intent>;
    async fn set_archived(
        &self,
        context: RequestContext<'_>,
        id: &str,
        archived: bool,
    ) -> Result<Intent>;
}

/// The caller of a tool, and the headers of their request.
#[derive(Clone, Copy)]
pub(crate) struct RequestContext<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) headers: &'a HeaderMap,
}

impl RequestContext<'_> {
    pub(crate) fn owner(self) -> Owner {
        Owner::of(self.caller)
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
pub(crate) struct Page {
    /// 1 by default.
    #[schemars(range(min = 1, max = 1000))]
    page: Option<u16>,
    /// 20 by default.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u16>,
}

impl Page {
    pub(crate) fn numbered(page: Option<u16>) -> Self {
        Self { page: page.map(|page| page.clamp(1, 1000)), limit: None }
    }

    pub(crate) fn number(self) -> u16 {
        self.page.unwrap_or(1)
    }

    pub(crate) fn size(self) -> u16 {
        self.limit.unwrap_or(20)
    }

    pub(crate) fn offset(self) -> u32 {
        u32::from(self.number().saturating_sub(1)) * u32::from(self.size())
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Filter {
    /// Match only these intents of the person's.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub(crate) intent_ids: Vec<String>,
    /// Only these people, by `subject`.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub(crate) user_ids: Vec<String>,
    /// Index Network only: communities.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub(crate) index_ids: Vec<String>,
    /// Index Network only.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub(crate) sources: Vec<Source>,
    /// Leave out people with whom there is an introduction already. True by default.
    pub(crate) exclude_discovered: Option<bool>,
    #[serde(flatten)]
    pub(crate) page: Page,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Source {
    #[serde(rename = "type")]
    kind: SourceKind,
    id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SourceKind {
    File,
    Integration,
    Link,
}

/// A change to an intent. `None` keeps the current value, except that a new payload clears the
/// stance and the counterpart, which described the old one.
#[derive(Default, PartialEq)]
pub(crate) struct Change {
    pub(crate) payload: Option<String>,
    pub(crate) stance: Option<Stance>,
    pub(crate) counterpart: Option<String>,
    pub(crate) incognito: Option<bool>,
}

/// Parses an intent's id into its canonical form, which is safe to put into a URL's path.
pub(crate) fn parse_id(text: &str) -> Result<String> {
    let advice = || {
        Error::Refused(format!("`{text:.60}` is not an intent's id. Take one from list_intents."))
    };
    uuid::Uuid::try_parse(text.trim()).map(|id| id.to_string()).map_err(|_| advice())
}
