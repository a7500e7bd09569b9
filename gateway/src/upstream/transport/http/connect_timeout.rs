//! A time-out for connecting that follows the configuration's reloads.

use std::{
    io::{Error, ErrorKind},
    task::{Context, Poll},
};

use axum::BoxError;
use futures::{FutureExt, future::BoxFuture};
use tower_service::Service;

use crate::upstream::spec::SharedTuning;

/// A connector that gives up after the upstream's current time-out for connecting.
#[derive(Clone)]
pub(super) struct ConnectTimeout<C> {
    pub(super) connector: C,
    pub(super) tuning: SharedTuning,
}

impl<C, Destination> Service<Destination> for ConnectTimeout<C>
where
    C: Service<Destination, Error: Into<BoxError>, Future: Send + 'static>,
{
    type Response = C::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<C::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.connector.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, destination: Destination) -> Self::Future {
        let limit = self.tuning.load().connect_timeout();
        let connecting = tokio::time::timeout(limit, self.connector.call(destination));
        async move {
            connecting.await.map_err(|_| Error::from(ErrorKind::TimedOut))?.map_err(Into::into)
        }
        .boxed()
    }
}

/// Whether any cause of `error` is a time-out.
pub(super) fn has_timed_out(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<Error>())
        .any(|error| error.kind() == ErrorKind::TimedOut)
}
