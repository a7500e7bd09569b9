//! `countersign audit`.

use std::{ops::Range, process::ExitCode, time::Duration};

use countersign_gateway::{AuditFilter, AuditRow, Installation, InstallationFlags, Outcome};
use identity::LOCAL_REALM;

use crate::output;

const POLL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub(crate) struct Audit {
    /// Print one JSON object on each line
    #[arg(long, env = "COUNTERSIGN_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
    /// Keep printing new rows
    #[arg(long, short, env = "COUNTERSIGN_AUDIT_FOLLOW", value_parser = clap::builder::BoolishValueParser::new())]
    follow: bool,
    /// Print only the latest N rows
    #[arg(long, env = "COUNTERSIGN_AUDIT_LIMIT", value_name = "N", default_value_t = 10_000)]
    limit: u32,
    /// Only this subject's
    #[arg(long, env = "COUNTERSIGN_AUDIT_SUB", value_name = "ID")]
    sub: Option<String>,
    /// Only this realm's: an issuer URL, or `local`
    #[arg(long, env = "COUNTERSIGN_AUDIT_REALM")]
    realm: Option<String>,
    /// Only this organization's
    #[arg(long, env = "COUNTERSIGN_AUDIT_ORG")]
    org: Option<String>,
    /// Only this tool, prompt or resource; `*` stands for anything
    #[arg(long, env = "COUNTERSIGN_AUDIT_TOOL", value_name = "PATTERN")]
    tool: Option<String>,
    /// Only calls that ended so
    #[arg(long, env = "COUNTERSIGN_AUDIT_OUTCOME")]
    outcome: Option<Outcome>,
    /// Only requests that this rule matched, by its name or as `line N`
    #[arg(long, env = "COUNTERSIGN_AUDIT_RULE", value_name = "NAME")]
    rule: Option<String>,
    /// Only this request, or those about this approval
    #[arg(long, env = "COUNTERSIGN_AUDIT_REQUEST_ID", value_name = "ID")]
    request_id: Option<String>,
    /// From this day, time or age on, such as 2026-03-01 or 2h; UTC
    #[arg(long, env = "COUNTERSIGN_AUDIT_SINCE", value_name = "WHEN", value_parser = dates::parse_period)]
    since: Option<Range<jiff::Timestamp>>,
    /// Up to and including this day or time
    #[arg(long, env = "COUNTERSIGN_AUDIT_UNTIL", value_name = "WHEN", value_parser = dates::parse_period)]
    until: Option<Range<jiff::Timestamp>>,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Audit {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let Self { json, follow, limit, sub, realm, org, tool, outcome, rule, request_id, .. } =
            self;
        let (since, until) = (
            self.since.map(|period| period.start.into()),
            self.until.map(|period| period.end.into()),
        );
        let filter =
            AuditFilter { subject: sub, realm, org, tool, outcome, rule, request_id, since, until };
        let mut trail = Installation::locate(&self.installation)?.audit_trail(filter).await?;

        let mut rows = trail.latest(limit).await?;
        if u32::try_from(rows.len()) == Ok(limit) {
            output::print_stderr(format!(
                "These are the latest {limit} rows; `--limit` shows more."
            ));
        }
        loop {
            for row in &rows {
                output::print(if json { json_line(row)? } else { line(row) })?;
            }
            if !follow {
                return Ok(ExitCode::SUCCESS);
            }
            tokio::time::sleep(POLL).await;
            rows = trail.newer().await?;
        }
    }
}

/// Formats a row as one line of JSON. Stored arguments still have the line breaks that they were
/// sent with, so those are replaced.
fn json_line(row: &AuditRow) -> serde_json::Result<String> {
    Ok(serde_json::to_string(row)?.replace(['\n', '\r'], " "))
}

fn line(row: &AuditRow) -> String {
    let who = match (row.subject.as_deref(), row.realm.as_deref()) {
        (Some(subject), Some(realm)) if realm != LOCAL_REALM => format!("{subject} ({realm})"),
        (subject, _) => subject.unwrap_or("-").to_owned(),
    };
    let what = match (row.method.as_deref(), row.tool.as_deref()) {
        (Some(method), Some(tool)) if method.starts_with("approval/") => format!("{method} {tool}"),
        (method, tool) => tool.or(method).unwrap_or("-").to_owned(),
    };
    let mut parts = vec![
        format!("{:.3}  {:16}  {who}  {what}  {:.0} ms", row.time, row.outcome, row.duration_ms),
        row.request_id.clone(),
    ];
    parts.extend(row.client.as_ref().map(|client| format!("via {client}")));
    parts.extend(row.rule.as_ref().map(|rule| format!("rule: {rule}")));
    parts.extend(row.watched().map(|watched| format!("watching: {watched}")));
    parts.extend(row.approval.as_ref().map(|id| format!("approval: {id}")));
    parts.extend(row.arguments.as_ref().map(ToString::to_string));
    parts.extend(row.detail.clone());
    output::escape(&parts.join("  "))
}
