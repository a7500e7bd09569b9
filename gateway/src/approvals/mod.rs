//! Approvals: the calls that `ask` rules hold until a person decides.
//!
//! Each step checks permission and writes its own audit row, so an adapter only parses and renders.

mod brief;
mod decide;
mod example;
mod execute;
mod lapse;
mod notify;
mod preview;
mod queries;
mod receipt;
mod record;
mod request;
mod runner;
mod slack;
mod standing_grants;
mod stored_answer;
mod stored_caller;
mod template;
mod turns;
mod vote;
mod watch;

use std::sync::Arc;

use approval::{Clock, Ledger};
use arc_swap::ArcSwap;
pub(crate) use brief::Brief;
pub(crate) use decide::{Choice, DecideError, Decision, MAX_REASON};
pub(crate) use execute::LiveRequest;
pub(crate) use notify::Notifier;
pub(crate) use preview::{Preview, PreviewKind};
pub use receipt::verify_receipt;
pub(crate) use record::{Approval, LIST_PATH, SLACK_PATH};
pub(crate) use request::{ClientNames, HeldCall, Requested};
pub(crate) use slack::{SlackApp, SlackLinks};
pub(crate) use standing_grants::{Allowance, StandingGrant};
use store::Database;
use tokio_util::task::TaskTracker;
pub(crate) use vote::{Via, Vote};
pub(crate) use watch::{Update, Watch};

use crate::{audit::Audit, db};

/// The approvals service. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Approvals {
    database: Database,
    ledger: Ledger,
    audit: Arc<Audit>,
    /// The tasks of approved calls, which outlive the requests that start them.
    runs: TaskTracker,
    watched: Arc<watch::Watched>,
    untold: Arc<ArcSwap<request::UntoldCalls>>,
}

impl Approvals {
    pub(crate) fn new(
        database: Database,
        audit: Arc<Audit>,
        runs: TaskTracker,
        clock: Clock,
    ) -> Self {
        let ledger = Ledger::with_clock(database.clone(), db::APPROVALS, clock);
        Self { database, ledger, audit, runs, watched: Arc::default(), untold: Arc::default() }
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Mutex, time::Duration};

    use approval::State;
    use axum::http::HeaderMap;
    use identity::{Caller, Profile};
    use store::{Rows, Sql, Timestamp};
    use testkit::Storage;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::{config::Config, policy::Terms, protocol::ToolName};

    const EXPIRY: Duration = Duration::from_mins(15);

    struct Service {
        approvals: Approvals,
        time: Arc<Mutex<Timestamp>>,
        _storage: Storage,
    }

    fn person(subject: &str, role: &str) -> Profile {
        let (realm, subject) = (identity::LOCAL_REALM.into(), subject.into());
        Profile { realm, subject, roles: [role.into()].into(), ..Profile::default() }
    }

    impl Service {
        async fn start() -> Self {
            let (storage, time) =
                (Storage::new(), Arc::new(Mutex::new(Timestamp::from_millis(1_000_000))));
            let database = db::DATA.open(&storage.location()).await.unwrap();
            let (audit, clock) = (Audit::new(database.clone()).into(), Arc::clone(&time));
            let approvals = Approvals::new(
                database,
                audit,
                TaskTracker::new(),
                Arc::new(move || *clock.lock().unwrap()),
            );
            Self { approvals, time, _storage: storage }
        }

        fn advance(&self, by: Duration) {
            let mut time = self.time.lock().unwrap();
            *time = *time + by;
        }

        /// A call of `caller`'s that someone in finance must approve.
        async fn hold(&self) -> String {
            let roles = vec![vec!["finance".into()]];
            let call = HeldCall {
                caller: &Caller::assumed(person("caller", "staff")),
                headers: &HeaderMap::new(),
                client: None,
                call_id: None,
                tool: &ToolName::new("shop", "refund"),
                arguments: None,
            };
            let terms = Terms { roles, expiry: EXPIRY, ..Terms::default() };
            let new = request::NewApproval::new("refunds", &terms);
            self.approvals.hold(&call, &new, &Config::default()).await.ok().unwrap().id
        }

        async fn decide(
            &self,
            id: &str,
            person: &Profile,
            choice: Choice,
        ) -> Result<(), DecideError> {
            self.approvals.decide(id, person, Decision::new(choice, Via::Console)).await
        }

        async fn state(&self, id: &str) -> Option<State> {
            self.approvals.get(id).await.unwrap().map(|approval| approval.status.state)
        }

        /// The subject, method and outcome of each row, sorted.
        async fn audit(&self) -> Vec<String> {
            let stop = CancellationToken::new();
            stop.cancel();
            self.approvals.audit.write_until(&stop).await;
            let select = "SELECT subject || ' ' || method || ' ' || outcome FROM audit ORDER BY 1";
            self.approvals.database.read(Sql::new(select)).await.unwrap().scalars().unwrap()
        }
    }

    #[tokio::test]
    async fn only_an_approver_approves_and_each_try_is_audited() {
        let service = Service::start().await;
        let id = service.hold().await;
        let stranger = service.decide(&id, &person("stranger", "staff"), Choice::Approve).await;
        assert!(matches!(stranger, Err(DecideError::NotFound)));
        let own = service.decide(&id, &person("caller", "staff"), Choice::Approve).await;
        assert!(matches!(own, Err(DecideError::NotPermitted { .. })));
        let approver = person("approver", "finance");
        let other_call =
            Decision { shown_digest: Some("0"), ..Decision::new(Choice::Approve, Via::Console) };
        let misled = service.approvals.decide(&id, &approver, other_call).await;
        assert!(matches!(misled, Err(DecideError::NotTheCallShown)));
        assert_eq!(service.state(&id).await, Some(State::Pending));

        for _double_click in 0..2 {
            service.decide(&id, &approver, Choice::Approve).await.unwrap();
        }
        assert_eq!(service.state(&id).await, Some(State::Approved));
        let rows = [
            "approver approval/approve denied",
            "approver approval/approve ok",
            "caller approval/approve denied",
        ];
        assert_eq!(service.audit().await, rows);
    }

    #[tokio::test]
    async fn an_approval_expires_undecided_and_again_unused() {
        let service = Service::start().await;
        let approver = person("approver", "finance");
        let undecided = service.hold().await;
        service.advance(EXPIRY);
        let late = service.decide(&undecided, &approver, Choice::Approve).await;
        assert!(matches!(late, Err(DecideError::Closed(State::Expired))));

        let unused = service.hold().await;
        service.advance(EXPIRY / 2);
        service.decide(&unused, &approver, Choice::Approve).await.unwrap();
        service.advance(EXPIRY / 2);
        assert_eq!(service.state(&unused).await, Some(State::Approved));
        service.advance(EXPIRY / 2);
        service.approvals.end_overdue().await.unwrap();
        assert_eq!(service.audit().await[1..], ["caller approval/lapse expired"; 2]);

        service.advance(Duration::from_hours(31 * 24));
        service.approvals.purge(30).await.unwrap();
        assert_eq!(service.state(&unused).await, None);
    }

    #[tokio::test]
    async fn an_identical_call_shares_the_result_until_a_minute_after_it_was_collected() {
        let service = Service::start().await;
        let id = service.hold().await;
        service.decide(&id, &person("approver", "finance"), Choice::Approve).await.unwrap();
        service.approvals.ledger.start(&id).await.unwrap().unwrap().complete("{}").await;
        service.advance(Duration::from_hours(20 * 24));
        assert_eq!(service.hold().await, id);
        service
            .approvals
            .mark_told(&service.approvals.get(&id).await.unwrap().unwrap())
            .await
            .unwrap();
        service.advance(Duration::from_secs(59));
        assert_eq!(service.hold().await, id);
        service.advance(Duration::from_secs(1));
        assert_ne!(service.hold().await, id);
    }
}
