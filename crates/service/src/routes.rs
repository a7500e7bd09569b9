//! The service that answers a listener's requests.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{Router, extract::Request, response::Response};
use futures::{FutureExt, future::BoxFuture};
use tower_service::Service;

type ResponseFuture = BoxFuture<'static, Result<Response, Infallible>>;

/// A router, and optionally a fast path in front of it. A layer that must see every request wraps
/// this, as the one for request spans does, and not the router.
#[derive(Clone)]
pub struct Routes(Arc<dyn Fn(Request) -> ResponseFuture + Send + Sync>);

impl Routes {
    /// Gives the requests that `matches` picks to `handler`, without the router or its layers.
    #[must_use]
    pub fn with_fast_path<F: Future<Output = Response> + Send + 'static>(
        self,
        matches: fn(&Request) -> bool,
        handler: impl Fn(Request) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |request| {
            if matches(&request) { handler(request).map(Ok).boxed() } else { self.0(request) }
        }))
    }
}

impl From<Router> for Routes {
    fn from(router: Router) -> Self {
        // Otherwise axum would turn each handler into a route again for every request.
        let router = router.with_state(());
        Self(Arc::new(move |request| router.clone().call(request).boxed()))
    }
}

impl Service<Request> for Routes {
    type Response = Response;
    type Error = Infallible;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> ResponseFuture {
        self.0(request)
    }
}
