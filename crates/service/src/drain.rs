//! Ending a connection without losing a request that is already on its way.
//!
//! A client cannot repeat a POST that met a closing connection, since it may have run. So we tell it
//! to hang up in our next response, and hang up ourselves only after it has been quiet for a while.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::Body,
    http::{HeaderValue, Request, Response, header::CONNECTION},
};
use bytes::Bytes;
use futures::FutureExt;
use hyper::{
    body::{Frame, Incoming, SizeHint},
    server::conn::http1::Connection,
    service::Service,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, time::timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use crate::request_span::{Traced, TracedBody};

type TracedFuture = <Traced as tower_service::Service<Request<Body>>>::Future;

const QUIET: Duration = Duration::from_secs(1);

pub(crate) type Socket = Pin<Box<TimeoutWriter<TcpStream>>>;

/// The routes as one connection's service, which counts that connection's requests.
pub(crate) struct Watched {
    routes: Traced,
    pub(crate) activity: Arc<Activity>,
}

pub(crate) struct Activity {
    /// Counts the starts and ends of requests, so it is odd during one.
    count: AtomicU64,
    pub(crate) shutdown: CancellationToken,
}

/// A reply's future and then its body. The request ends when that is dropped.
pub(crate) struct Open<T> {
    inner: T,
    activity: Option<Arc<Activity>>,
}

impl Watched {
    pub(crate) fn new(routes: Traced, shutdown: CancellationToken) -> Self {
        Self { routes, activity: Activity { count: AtomicU64::new(0), shutdown }.into() }
    }
}

impl Service<Request<Incoming>> for Watched {
    type Response = Response<Open<TracedBody>>;
    type Error = Infallible;
    type Future = Open<TracedFuture>;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        self.activity.count.fetch_add(1, Relaxed);
        let inner = tower_service::Service::call(&mut self.routes.clone(), request.map(Body::new));
        Open { inner, activity: Some(Arc::clone(&self.activity)) }
    }
}

impl Future for Open<TracedFuture> {
    type Output = Result<Response<Open<TracedBody>>, Infallible>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        let Ok(mut response) = ready!(self.inner.poll_unpin(context));
        let activity = self.activity.take();
        if activity.as_ref().is_some_and(|activity| activity.shutdown.is_cancelled()) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Poll::Ready(Ok(response.map(|inner| Open { inner, activity })))
    }
}

impl hyper::body::Body for Open<TracedBody> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.inner).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

impl<T> Drop for Open<T> {
    fn drop(&mut self) {
        if let Some(activity) = &self.activity {
            activity.count.fetch_add(1, Relaxed);
        }
    }
}

impl Activity {
    /// Serves `connection` until the client closes it, or leaves it quiet.
    pub(crate) async fn drain(&self, connection: &mut Connection<TokioIo<Socket>, Watched>) {
        loop {
            let before = self.count.load(Relaxed);
            if timeout(QUIET, &mut *connection).await.is_ok() {
                return;
            }
            if before.is_multiple_of(2) && before == self.count.load(Relaxed) {
                Pin::new(&mut *connection).graceful_shutdown();
                let _ = connection.await;
                return;
            }
        }
    }
}
