//! The conditions that searching and counting share.

use identity::Caller;
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Dialect, Sql};

use super::{
    field::FieldQuery,
    label::Label,
    period::{ALL_TIME, parse_period},
    selection::Selection,
    text,
};
use crate::{
    error::Error,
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
    /// Selects the rows that `caller` may see and that match this filter and all `queries`.
    pub(crate) fn select(
        &self,
        caller: &Caller,
        queries: &[FieldQuery],
        dialect: Dialect,
    ) -> Result<Selection, Error> {
        let (mut all, mut labels) = (Vec::new(), Vec::new());
        let exact = [
            ("sentiment", self.sentiment.as_ref().map(Sentiment::as_ref)),
            ("kind", self.kind.as_ref().map(Kind::as_ref)),
            ("category", self.category.as_ref().map(Category::as_ref)),
            ("status", self.status.as_ref().map(Status::as_ref)),
            ("analysis_status", self.analysis_status.as_ref().map(AnalysisStatus::as_ref)),
            ("org", self.organization.as_deref()),
        ];
        for (column, value) in exact {
            all.extend(value.map(|value| Sql::new(column).push("= ?").bind(value)));
            labels.extend(value.map(|value| Label::exact(column, value)));
        }
        if let Some(name) = &self.tool_name {
            all.push(text::equals(dialect, "tool_name", name.trim()));
            labels.extend(Label::in_any_case("tool", name.trim()));
        }
        if let Some(user) = &self.user {
            let by_email = text::equals(dialect, "user_email", user.trim());
            all.push(Sql::new("(subject = ? OR").bind(user).append(by_email).push(")"));
            labels.extend(Label::in_any_case("user", user).filter(|_| user == user.trim()));
        }

        let start = self.since.as_ref().map(|text| parse_period("since", text)).transpose()?;
        let end = self.until.as_ref().map(|text| parse_period("until", text)).transpose()?;
        if let (Some(start), Some(end)) = (&start, &end)
            && start.start >= end.end
        {
            return Err(Error::Refused("`since` is after `until`. Swap them.".into()));
        }
        let period = start.map_or(ALL_TIME.start, |since| since.start)
            ..end.map_or(ALL_TIME.end, |until| until.end);

        for query in queries {
            all.push(Sql::new("(").append(query.condition(dialect)?).push(")"));
        }
        Ok(Selection::new(caller, period, all, labels, self.query.as_deref(), dialect))
    }
}
