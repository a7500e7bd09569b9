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
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    http::{HeaderValue, Request, header::CONNECTION},
    response::Response,
};
use futures::{FutureExt, future::BoxFuture};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1::Connection, service::Service};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{net::TcpStream, time::timeout};
use tokio_util::sync::CancellationToken;

const QUIET: Duration = Duration::from_secs(1);

/// The router, for one connection.
pub(crate) struct Watched {
    router: TowerToHyperService<Router>,
    shutdown: CancellationToken,
    pub(crate) activity: Activity,
}

/// Counts the starts and ends of requests, so it is odd during one.
#[derive(Clone, Default)]
pub(crate) struct Activity(Arc<AtomicU64>);

struct Ending(Activity);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Relaxed);
    }
}

impl Watched {
    pub(crate) fn new(router: Router, shutdown: CancellationToken) -> Self {
        Self { router: TowerToHyperService::new(router), shutdown, activity: Activity::default() }
    }
}

impl Service<Request<Incoming>> for Watched {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        self.activity.0.fetch_add(1, Relaxed);
        let (ending, shutdown) = (Ending(self.activity.clone()), self.shutdown.clone());
        let finish = move |mut response: Response| {
            if shutdown.is_cancelled() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            // The request ends when its response's body is dropped.
            response.map(|body| Body::new(body.inspect_err(move |_| _ = &ending)))
        };
        self.router.call(request).map(|response| response.map(finish)).boxed()
    }
}

impl Activity {
    /// Serves `connection` until the client closes it, or leaves it quiet.
    pub(crate) async fn drain(&self, connection: &mut Connection<TokioIo<TcpStream>, Watched>) {
        loop {
            let before = self.0.load(Relaxed);
            if timeout(QUIET, &mut *connection).await.is_ok() {
                return;
            }
            if before.is_multiple_of(2) && before == self.0.load(Relaxed) {
                Pin::new(&mut *connection).graceful_shutdown();
                let _ = connection.await;
                return;
            }
        }
    }
}
