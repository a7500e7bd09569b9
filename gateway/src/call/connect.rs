//! Telling a caller to connect an account first.

use std::sync::Arc;

use identity::Profile;
use serde_json::{Value, json};

use crate::{connections::Holder, upstream::AccountProblem};

/// The console's list of connections. Each server's own page is below it.
pub(crate) const CONNECTIONS_PATH: &str = "/console/connections";

/// A call that needs its caller to connect an account, or to connect it again.
pub(crate) struct ConnectionNeeded {
    pub(crate) namespace: Arc<str>,
    pub(crate) url: String,
    pub(crate) problem: AccountProblem,
    /// Whether the caller is a service, whose owner must do it.
    pub(crate) is_service: bool,
}

impl ConnectionNeeded {
    pub(crate) fn new(
        public_url: &str,
        namespace: &Arc<str>,
        caller: &Profile,
        problem: AccountProblem,
    ) -> Self {
        let holder = Holder::of(caller);
        Self {
            url: format!("{public_url}{}", connect_path(namespace, &holder)),
            namespace: Arc::clone(namespace),
            problem,
            is_service: holder.credential().is_some(),
        }
    }

    /// Says what to do, for the model.
    pub(crate) fn advice(&self) -> String {
        let Self { namespace, url, .. } = self;
        let who =
            if self.is_service { "the owner of this service credential" } else { "the person" };
        let (why, remedy) = match self.problem {
            AccountProblem::Missing => ("needs an account, and none is connected", "connect one"),
            AccountProblem::LacksScope => {
                ("needs a scope that the connected account has not granted", "grant it")
            }
            AccountProblem::Refused => ("refuses the connected account", "connect again"),
        };
        format!(
            "The `{namespace}` server {why}, so nothing was run. Give {who} this link, where they can {remedy}:\n{url}\nThen repeat this call."
        )
    }

    /// The value of `countersign/connect`.
    pub(crate) fn facts(&self) -> Value {
        json!({ "namespace": *self.namespace, "url": self.url })
    }
}

/// The page on which `holder`, or a service's owner, connects an account. It works for whoever is
/// signed in, so passing it on binds nobody's account to another person.
pub(crate) fn connect_path(namespace: &str, holder: &Holder) -> String {
    let query = [("credential", holder.credential())];
    web::with_query(&format!("{CONNECTIONS_PATH}/{namespace}"), &query)
}
