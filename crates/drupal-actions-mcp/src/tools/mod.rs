//! The MCP tools, one to a file.

mod create_announcement;
mod create_event;
mod delete_announcement;
mod delete_event;
mod get_announcement;
mod get_event;
mod get_my_announcements;
mod get_my_events;
mod list_affinity_groups;
mod list_tags;
mod submit_for_review;
mod update_announcement;
mod update_event;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, ToolError, Toolbox};

use crate::{
    content::item::Kind,
    editor::{Editor, Error},
    view::Listing,
};

pub(crate) fn toolbox(editor: Arc<Editor>) -> anyhow::Result<Toolbox<Editor>> {
    Toolbox::new(crate::BLUEPRINT.namespace, editor)
        .with::<create_announcement::CreateAnnouncement>()?
        .with::<update_announcement::UpdateAnnouncement>()?
        .with::<delete_announcement::DeleteAnnouncement>()?
        .with::<get_announcement::GetAnnouncement>()?
        .with::<get_my_announcements::GetMyAnnouncements>()?
        .with::<create_event::CreateEvent>()?
        .with::<update_event::UpdateEvent>()?
        .with::<delete_event::DeleteEvent>()?
        .with::<get_event::GetEvent>()?
        .with::<get_my_events::GetMyEvents>()?
        .with::<submit_for_review::SubmitForReview>()?
        .with::<list_tags::ListTags>()?
        .with::<list_affinity_groups::ListAffinityGroups>()
}

#[derive(Deserialize, JsonSchema)]
struct Selection {
    /// Only this moderation state, such as `draft`, `ready_for_review` or `published`.
    status: Option<String>,
    /// 25 by default.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u8>,
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

impl Selection {
    async fn list(
        self,
        editor: &Editor,
        call: &Call,
        tool: &'static str,
        kind: Kind,
    ) -> Result<Listing, ToolError> {
        let (start, limit) = (offset(self.cursor.as_deref())?, self.limit.unwrap_or(25).into());
        let state = self
            .status
            .map(|state| state.trim().to_lowercase().replace([' ', '-'], "_"))
            .filter(|state| state != "all");
        Ok(editor
            .act(&call.caller, tool, None, |site| async move {
                site.listing(kind, state.as_deref(), start, limit).await
            })
            .await?)
    }
}

fn offset(cursor: Option<&str>) -> Result<usize, ToolError> {
    let offset =
        cursor.map_or(Some(0), |cursor| usize::try_from(cursor.trim().parse::<u32>().ok()?).ok());
    offset.ok_or_else(|| {
        ToolError::Refused(
            "`cursor` is not a `next_cursor` of this tool. Start without one.".into(),
        )
    })
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        match error {
            Error::Database(cause) => cause.into(),
            Error::OutcomeUnknown(advice) => Self::OutcomeUnknown(advice),
            other => Self::Refused(other.to_string()),
        }
    }
}
