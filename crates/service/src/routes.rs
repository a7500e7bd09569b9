//! What answers a listener's requests.

use std::sync::Arc;

use axum::{Router, extract::Request, response::Response};
use futures::{FutureExt, future::BoxFuture};
use tower_service::Service;

pub(crate) type Reply = BoxFuture<'static, Response>;

/// A router, or a function for a caller that has a quicker way to answer some requests.
#[derive(Clone)]
pub struct Routes(Arc<dyn Fn(Request) -> Reply + Send + Sync>);

impl Routes {
    pub fn new(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> Self {
        Self(Arc::new(answer))
    }

    pub fn answer(&self, request: Request) -> Reply {
        self.0(request)
    }
}

impl From<Router> for Routes {
    fn from(router: Router) -> Self {
        // Otherwise axum would turn each handler into a route again for every request.
        let router = router.with_state(());
        Self::new(move |request| router.clone().call(request).map(|Ok(response)| response).boxed())
    }
}
