//! Taking feedback in.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use identity::Caller;
use serde_json::json;
use store::{
    Row, Sql, Transaction,
    jobs::{self, Job},
};

use crate::{
    analysis::AnalysisJob,
    inbox::{Error, Inbox, in_group_of, sent_by},
    item::{AnalysisStatus, Kind, Status},
    scrub::scrub,
};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;

pub(crate) struct Submission<'a> {
    pub(crate) feedback: &'a str,
    pub(crate) context: Option<&'a str>,
    pub(crate) tool_name: Option<&'a str>,
    pub(crate) kind: Option<Kind>,
    pub(crate) task_completed: Option<bool>,
    pub(crate) client: Option<&'a str>,
    pub(crate) user_agent: Option<&'a str>,
}

pub(crate) struct Receipt {
    pub(crate) id: String,
    pub(crate) duplicate: bool,
    pub(crate) scrubbed: bool,
}

impl Inbox {
    /// Commits the feedback together with the job that will analyse it.
    pub(crate) async fn submit(
        &self,
        caller: &Caller,
        sent: Submission<'_>,
    ) -> Result<Receipt, Error> {
        if sent.feedback.chars().all(is_invisible) {
            return Err(Error::Refused(
                "`feedback` is blank. Say what happened and what you expected, then call again."
                    .into(),
            ));
        }
        let feedback = scrub(sent.feedback);
        let context = sent.context.map(scrub);
        let tool_name = sent.tool_name.map(|name| scrub(name.trim()));
        let scrubbed = feedback != sent.feedback || context.as_deref() != sent.context;
        let label = |text: Option<&str>| text.map(|text| format!("{:.200}", scrub(text)));

        let sender = json!([caller.realm, caller.subject, caller.org]);
        let whole = json!([sender, feedback, context, tool_name, sent.kind, sent.task_completed]);
        let digest = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, whole.to_string().as_bytes()));

        let mut transaction = self.database.begin().await?;
        // One sender's repeats share a quota, so this lock settles both questions on all replicas.
        let quota_holder = caller.org.as_ref().unwrap_or(&caller.subject);
        transaction.lock(&format!("feedback {} {quota_holder}", caller.realm)).await?;
        let now = store::now();

        let repeat = Sql::new("SELECT id FROM feedback WHERE digest = ? AND created_at > ?");
        if let Some(row) = transaction.run(repeat.bind(&digest).bind(now - MINUTE)).await?.pop() {
            return Ok(Receipt { id: row.try_get("id")?, duplicate: true, scrubbed });
        }
        self.check_quota(&mut transaction, caller, now).await?;

        let id = uuid::Uuid::now_v7().to_string();
        let insert = Sql::insert(
            "feedback",
            [
                ("id", (&id).into()),
                ("created_at", now.into()),
                ("digest", (&digest).into()),
                ("realm", (&caller.realm).into()),
                ("subject", (&caller.subject).into()),
                ("org", caller.org.as_deref().unwrap_or_default().into()),
                ("user_name", caller.name.as_deref().into()),
                ("user_email", caller.email.as_deref().into()),
                ("client", label(sent.client.or(sent.user_agent)).as_deref().into()),
                ("user_agent", label(sent.user_agent).as_deref().into()),
                ("feedback", (&feedback).into()),
                ("context", context.as_deref().into()),
                ("tool_name", tool_name.as_deref().into()),
                ("kind", sent.kind.as_ref().map(Kind::as_ref).into()),
                ("task_completed", sent.task_completed.map(i64::from).into()),
                ("status", Status::New.as_ref().into()),
                ("analysis_status", AnalysisStatus::Pending.as_ref().into()),
            ],
        );
        transaction.run(insert).await?;
        jobs::enqueue(&mut transaction, AnalysisJob::KIND, &id).await?;
        transaction.commit().await?;
        self.worker.wake();
        Ok(Receipt { id, duplicate: false, scrubbed })
    }

    async fn check_quota(
        &self,
        transaction: &mut Transaction,
        caller: &Caller,
        now: i64,
    ) -> Result<(), Error> {
        let quota = self.hourly_quota;
        if quota == 0 {
            return Ok(());
        }
        let (holder, counted) = match caller.org {
            Some(_) => ("Your organization has", in_group_of(caller)),
            None => ("You have", sent_by(caller).push("AND org = ''")),
        };
        // The row that would have to leave the window to make room.
        let oldest_counted = Sql::new("SELECT created_at FROM feedback WHERE")
            .append(counted)
            .push("AND created_at > ? ORDER BY created_at DESC LIMIT 1 OFFSET ?")
            .bind(now - HOUR)
            .bind(i64::from(quota) - 1);
        let Some(row) = transaction.run(oldest_counted).await?.pop() else { return Ok(()) };
        let minutes = (row.try_get::<i64, _>("created_at")? + HOUR - now + MINUTE - 1) / MINUTE;
        Err(Error::Refused(format!(
            "{holder} reached the quota of {quota} pieces of feedback an hour, so this one was not \
             stored. Try again in {minutes} min."
        )))
    }
}

fn is_invisible(character: char) -> bool {
    character.is_whitespace()
        || character.is_control()
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}
