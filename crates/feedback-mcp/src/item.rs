//! One piece of feedback, as callers see it.

use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{AnyRow, Row};

/// Declares an enum that has the same `snake_case` names in JSON and in the database.
macro_rules! text_enum {
    ($name:ident { $($variant:ident),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[derive(strum::AsRefStr, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub(crate) enum $name { $($variant),+ }
    };
}

text_enum!(Kind { Bug, MissingCapability, Praise, Other });
text_enum!(Status { New, Acknowledged, InProgress, Resolved, Dismissed });
text_enum!(AnalysisStatus { Pending, Completed, Failed });
text_enum!(Sentiment { Positive, Negative, Neutral });
text_enum!(Category {
    Reliability,
    Performance,
    Correctness,
    Usability,
    Documentation,
    Access,
    FeatureRequest,
    Other,
});

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Item {
    pub(crate) id: String,
    #[schemars(with = "String")]
    pub(crate) created_at: Timestamp,
    pub(crate) feedback: String,
    pub(crate) context: Option<String>,
    pub(crate) tool_name: Option<String>,
    kind: Option<Kind>,
    task_completed: Option<bool>,
    /// The triage status.
    pub(crate) status: Status,
    pub(crate) note: Option<String>,
    pub(crate) note_author: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(crate) noted_at: Option<Timestamp>,
    /// The realm and subject of the note's author.
    #[serde(skip)]
    pub(crate) noted_by: Option<(String, String)>,
    /// When the status or note last changed.
    #[schemars(with = "Option<String>")]
    triaged_at: Option<Timestamp>,
    /// The sender's identity provider, or `local`.
    pub(crate) realm: String,
    /// The sender's subject within the realm.
    pub(crate) user: String,
    pub(crate) user_name: Option<String>,
    user_email: Option<String>,
    pub(crate) organization: Option<String>,
    /// The program that sent it.
    pub(crate) client: Option<String>,
    pub(crate) analysis_status: AnalysisStatus,
    /// Why the latest attempt at analysis failed.
    pub(crate) analysis_error: Option<String>,
    /// The latest analysis that succeeded.
    pub(crate) analysis: Option<StoredAnalysis>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct StoredAnalysis {
    #[serde(flatten)]
    pub(crate) analysis: Analysis,
    /// The model's name, or `built-in`.
    analyser: String,
    #[schemars(with = "String")]
    analysed_at: Timestamp,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Analysis {
    pub(crate) summary: String,
    pub(crate) sentiment: Sentiment,
    pub(crate) key_themes: Vec<String>,
    pub(crate) suggested_improvements: Vec<String>,
    /// The analyser's own estimate for the sentiment, from 0 to 1. Not calibrated.
    pub(crate) confidence: f64,
    pub(crate) category: Category,
    /// True when the text was too long, so that the model saw only its start and end.
    pub(crate) partial: bool,
}

impl Item {
    pub(crate) const COLUMNS: &str = "id, created_at, feedback, context, tool_name, kind, \
        task_completed, status, note, triaged_at, realm, subject, user_name, user_email, org, \
        client, analysis_status, analysis_error, analyser, analysed_at, summary, sentiment, \
        key_themes, suggested_improvements, confidence, category, partial, \
        note_realm, note_subject, note_author, noted_at";

    pub(crate) fn from_row(row: &AnyRow) -> store::Result<Self> {
        let optional = |column| row.try_get::<Option<String>, _>(column);
        let number = |column| row.try_get::<Option<i64>, _>(column);
        Ok(Self {
            id: row.try_get("id")?,
            created_at: store::time(row.try_get("created_at")?),
            feedback: row.try_get("feedback")?,
            context: optional("context")?,
            tool_name: optional("tool_name")?,
            kind: optional("kind")?.map(|_| choice(row, "kind")).transpose()?,
            task_completed: number("task_completed")?.map(|flag| flag != 0),
            status: choice(row, "status")?,
            note: optional("note")?,
            note_author: optional("note_author")?,
            noted_at: number("noted_at")?.map(store::time),
            noted_by: optional("note_realm")?.zip(optional("note_subject")?),
            triaged_at: number("triaged_at")?.map(store::time),
            realm: row.try_get("realm")?,
            user: row.try_get("subject")?,
            user_name: optional("user_name")?,
            user_email: optional("user_email")?,
            organization: optional("org")?.filter(|org| !org.is_empty()),
            client: optional("client")?,
            analysis_status: choice(row, "analysis_status")?,
            analysis_error: optional("analysis_error")?,
            analysis: optional("analyser")?.map(|name| stored_analysis(row, name)).transpose()?,
        })
    }
}

fn stored_analysis(row: &AnyRow, analyser: String) -> store::Result<StoredAnalysis> {
    let lines = |column| -> store::Result<Vec<String>> {
        Ok(row.try_get::<String, _>(column)?.lines().map(str::to_owned).collect())
    };
    let analysis = Analysis {
        summary: row.try_get("summary")?,
        sentiment: choice(row, "sentiment")?,
        key_themes: lines("key_themes")?,
        suggested_improvements: lines("suggested_improvements")?,
        confidence: row.try_get("confidence")?,
        category: choice(row, "category")?,
        partial: row.try_get::<i64, _>("partial")? != 0,
    };
    Ok(StoredAnalysis { analysis, analyser, analysed_at: store::time(row.try_get("analysed_at")?) })
}

pub(crate) fn choice<T>(row: &AnyRow, column: &str) -> store::Result<T>
where
    T: FromStr<Err = strum::ParseError>,
{
    row.try_get::<String, _>(column)?.parse().map_err(|error| store::Error::Decode(Box::new(error)))
}
