//! The events in an approval's life.

use approval::State;

use crate::approvals::Approval;

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(in crate::approvals) enum Event {
    Pending,
    /// A yes was given or has lapsed, and more are needed.
    Voted,
    /// It is pending, and will soon expire.
    Reminder,
    Approved,
    Running,
    Completed,
    OutcomeUnknown,
    Denied,
    Expired,
    Cancelled,
}

store::text_column!(Event);

impl Event {
    pub(super) fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the stage that an approval has reached, and the events since the one last announced.
    /// They are worked out from the row, so none is missed, however quick it was or whoever wrote it.
    pub(super) fn since_last(approval: &Approval) -> (i64, Vec<Self>) {
        let state = approval.status.state;
        let was_approved = approval.status.decided_at.is_some() && state != State::Denied;
        let has_started =
            matches!(state, State::Running | State::Completed | State::OutcomeUnknown);
        let end = match state {
            State::Pending | State::Approved | State::Running => None,
            State::Completed => Some(Self::Completed),
            State::OutcomeUnknown => Some(Self::OutcomeUnknown),
            State::Denied => Some(Self::Denied),
            State::Expired => Some(Self::Expired),
            State::Cancelled => Some(Self::Cancelled),
        };
        let stages = [
            (1, Some(Self::Pending)),
            (2, was_approved.then_some(Self::Approved)),
            (3, (was_approved && has_started).then_some(Self::Running)),
            (4, end),
        ];
        let (mut reached, mut events) = (approval.announced_stage, Vec::new());
        for (stage, event) in stages {
            // A late result changes one end into another.
            if let Some(event) = event.filter(|_| stage > reached || stage == 4) {
                events.push(event);
                reached = stage;
            }
        }
        if events.is_empty() && state == State::Pending {
            events.push(Self::Voted);
        }
        (reached, events)
    }
}
