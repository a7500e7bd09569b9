//! A real and harmless held call, for someone who wants to see an approval.

use std::time::Duration;

use axum::http::HeaderMap;
use identity::{Caller, Profile};

use super::{Approval, Approvals, ClientNames, HeldCall, preview::text_of, request::NewApproval};
use crate::{
    call::{Refusal, misfit},
    policy::{Arguments, Decision, Terms},
    protocol::ToolName,
    snapshot::Snapshot,
};

const NAME: &str = "The console's example";
const EXPIRY: Duration = Duration::from_mins(15);

impl Approvals {
    /// Returns a tool of a trusted server that only reads, needs no arguments, and that `person` may
    /// call without approval.
    pub(crate) fn example_tool(snapshot: &Snapshot, person: &Profile) -> Option<ToolName> {
        let usable = snapshot
            .upstreams()
            .filter(|upstream| upstream.is_trusted() && !upstream.needs_live_token());
        usable.filter_map(|upstream| upstream.catalog()).find_map(|catalog| {
            let tool = catalog.tools.entries.iter().find(|tool| {
                let offer = tool.offer(&snapshot.policy);
                offer.is_read_only()
                    && matches!(
                        snapshot.policy.decide(person, &offer, Arguments::Given(None)).decision,
                        Decision::Allow(_)
                    )
                    && misfit(&tool.input_schema, None).is_none()
            })?;
            Some(tool.canonical.clone())
        })
    }

    /// Holds a call of `tool` for the approval of the signed-in `person` themselves.
    pub(crate) async fn hold_example(
        &self,
        snapshot: &Snapshot,
        person: &Profile,
        tool: &ToolName,
    ) -> Result<Approval, Refusal> {
        let call = HeldCall {
            caller: &Caller::assumed(person.clone()),
            headers: &HeaderMap::new(),
            client: Some(ClientNames { own: Some("console"), shown: NAME }),
            call_id: Some(&uuid::Uuid::new_v4().to_string()),
            tool,
            arguments: None,
        };
        let terms = Terms {
            expiry: EXPIRY,
            runs_on_approval: true,
            reason: Some(
                "This call only reads. An agent's call is held in the same way when a rule asks."
                    .into(),
            ),
            summary: Some("Try an approval".into()),
            ..Terms::default()
        };
        self.hold(&call, &NewApproval::new(NAME, &terms), &snapshot.config).await
    }

    /// Collects the result of `person`'s own example, since no agent will.
    pub(crate) async fn example_result(
        &self,
        approval: &Approval,
        person: &Profile,
    ) -> store::Result<Option<String>> {
        if !(approval.is_example()
            && approval.status.state == approval::State::Completed
            && approval.belongs_to(person))
        {
            return Ok(None);
        }
        if !approval.is_told() {
            self.mark_told(approval).await?;
        }
        Ok(Some(text_of(&self.result(&approval.id).await?)))
    }
}

impl Approval {
    pub(crate) fn is_example(&self) -> bool {
        self.rule == NAME && self.client.as_deref() == Some(NAME)
    }
}
