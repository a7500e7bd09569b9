//! The flags and value parsers that several commands share.

use std::time::Duration;

use identity::{EVERY_NAMESPACE, Profile};
use jiff::SpanRelativeTo;

#[derive(clap::Args)]
pub(crate) struct ProfileFlags {
    /// The person's subject
    #[arg(long, env = "COUNTERSIGN_SUB", value_name = "ID", value_parser = name)]
    sub: String,
    /// Their scopes, such as "feedback wiki:read" [default: every namespace]
    #[arg(long, env = "COUNTERSIGN_SCOPE", value_name = "SCOPES")]
    scope: Vec<String>,
    /// A role of theirs; `admin` sees their organization's records, or without --org everyone's
    #[arg(long, env = "COUNTERSIGN_ROLE", value_delimiter = ',', value_parser = name)]
    role: Vec<String>,
    /// Their organization
    #[arg(long, env = "COUNTERSIGN_ORG", value_parser = name)]
    org: Option<String>,
    /// Their email address
    #[arg(long, env = "COUNTERSIGN_EMAIL", value_parser = name)]
    email: Option<String>,
    /// A further claim, forwarded to trusted servers
    #[arg(long, env = "COUNTERSIGN_CLAIM", value_name = "K=V", value_parser = identity::parse_claim)]
    claim: Vec<(String, serde_json::Value)>,
}

impl ProfileFlags {
    pub(crate) fn profile(self, realm: &str) -> Profile {
        let scopes = if self.scope.is_empty() {
            [EVERY_NAMESPACE.to_owned()].into()
        } else {
            self.scope.iter().flat_map(|list| identity::split_scopes(list)).collect()
        };
        let profile = Profile {
            realm: realm.to_owned(),
            subject: self.sub,
            email: self.email,
            org: self.org,
            roles: self.role.into_iter().collect(),
            scopes,
            ..Profile::default()
        };
        profile.with_claims(&self.claim)
    }
}

/// Parses a name that is not blank. An empty `--org "$UNSET"` must not turn an organization's admin
/// into the operator.
pub(crate) fn name(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty"),
        text if text.contains(char::is_control) => Err("it holds a control character"),
        text => Ok(text.to_owned()),
    }
}

/// Parses a length of time of at least a second.
pub(crate) fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let span = dates::parse_span(text);
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let length = length.and_then(|length| Duration::try_from(length).ok());
    length
        .filter(|length| length.as_secs() > 0)
        .ok_or("write a length such as 90s, 15m, 12h or 30d")
}
