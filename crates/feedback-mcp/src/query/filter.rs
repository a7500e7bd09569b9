//! The conditions that searching and counting share.

use identity::Caller;
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Dialect, Sql};

use super::{Selection, field::FieldQuery, period, text};
use crate::{
    inbox::Error,
    item::{AnalysisStatus, Category, Kind, Sentiment, Status},
};

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct Filter {
    /// Words that must all appear in the text, its analysis or its note.
    #[schemars(length(max = 500))]
    query: Option<String>,
    sentiment: Option<Sentiment>,
    /// The tool that the feedback is about.
    #[schemars(length(max = 200))]
    tool_name: Option<String>,
    kind: Option<Kind>,
    category: Option<Category>,
    /// The triage status.
    status: Option<Status>,
    analysis_status: Option<AnalysisStatus>,
    /// From this time on: `2026-03-01`, an RFC 3339 time, `today`, or an age such as `7d`. UTC.
    since: Option<String>,
    /// Up to and including this day or time.
    until: Option<String>,
    /// Only this organization's.
    #[schemars(length(max = 500))]
    organization: Option<String>,
    /// Only this sender's, by subject or email.
    #[schemars(length(max = 500))]
    user: Option<String>,
}

impl Filter {
    /// The rows that `caller` may see and that match this filter and all `queries`.
    pub(crate) fn select(
        &self,
        caller: &Caller,
        queries: &[FieldQuery],
        dialect: Dialect,
    ) -> Result<Selection, Error> {
        let mut all = Vec::new();
        let exact = [
            ("sentiment = ?", self.sentiment.as_ref().map(Sentiment::as_ref)),
            ("kind = ?", self.kind.as_ref().map(Kind::as_ref)),
            ("category = ?", self.category.as_ref().map(Category::as_ref)),
            ("status = ?", self.status.as_ref().map(Status::as_ref)),
            ("analysis_status = ?", self.analysis_status.as_ref().map(AnalysisStatus::as_ref)),
            ("org = ?", self.organization.as_deref()),
        ];
        all.extend(exact.into_iter().filter_map(|(test, value)| Some(Sql::new(test).bind(value?))));
        all.extend(
            self.tool_name.iter().map(|name| text::equals(dialect, "tool_name", name.trim())),
        );
        all.extend(self.user.iter().map(|user| {
            let by_email = text::equals(dialect, "user_email", user.trim());
            Sql::new("(subject = ? OR").bind(user).append(by_email).push(")")
        }));

        let start = self.since.as_ref().map(|text| period("since", text)).transpose()?;
        let end = self.until.as_ref().map(|text| period("until", text)).transpose()?;
        if let (Some(start), Some(end)) = (&start, &end)
            && start.start >= end.end
        {
            return Err(Error::Refused("`since` is after `until`. Swap them.".into()));
        }
        let span =
            start.map_or(i64::MIN, |since| since.start)..end.map_or(i64::MAX, |until| until.end);

        for query in queries {
            all.push(Sql::new("(").append(query.condition(dialect)?).push(")"));
        }
        Ok(Selection::new(caller, span, all, self.query.as_deref(), dialect))
    }
}
