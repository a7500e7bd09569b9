//! Connections to one origin, kept between calls.
//!
//! hyper-util's client gives each connection a task, which every call must wake several times. Here
//! the call's own task drives its connection.

use std::{
    error::Error,
    future::poll_fn,
    io::ErrorKind,
    pin::{Pin, pin},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::{Context, Poll, Waker, ready},
    time::{Duration, Instant},
};

use axum::http::{HeaderValue, Request, Response, Uri, header::HOST};
use bytes::Bytes;
use futures::FutureExt;
use http_body_util::Full;
use hyper::{
    body::{Body, Frame, Incoming, SizeHint},
    client::conn::http1::{self, SendRequest},
    rt::{Read, Write},
};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use tower_service::Service;

use crate::upstream::Fault;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long an idle connection is kept. Node and uvicorn close one after five seconds, and a call
/// sent just then is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The largest read buffer, which is also the limit on a reply's headers. An idle connection keeps
/// its buffer.
const LARGEST_BUFFER: usize = 96 << 10;

pub(super) struct Pool {
    connector: HttpsConnector<HttpConnector>,
    url: Uri,
    host: HeaderValue,
    /// Idle connections, each with the time of its last use, newest last.
    idle: Mutex<Vec<(Instant, PooledConnection)>>,
}

/// A plain or TLS socket, boxed so that a plain one does not take the room of a TLS one.
trait Socket: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Socket for T {}

type Connection = http1::Connection<Box<dyn Socket>, Full<Bytes>>;

struct PooledConnection {
    sender: SendRequest<Full<Bytes>>,
    /// The connection, or `None` once it has ended. hyper reports why through the reply or its
    /// body.
    connection: Option<Box<Connection>>,
}

/// A reply's body. It returns its connection to the pool once read, and closes it if dropped
/// before.
pub(super) struct ReplyBody {
    body: Incoming,
    pooled: Option<PooledConnection>,
    pool: Arc<Pool>,
}

impl Pool {
    pub(super) fn start(url: &Uri) -> anyhow::Result<Arc<Self>> {
        let is_secure = url.scheme_str() == Some("https");
        let port = url.port_u16().filter(|&port| port != if is_secure { 443 } else { 80 });
        let host = url.host().unwrap_or_default();
        let host = port.map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        let pool = Arc::new(Self {
            connector: connector(is_secure)?,
            url: url.clone(),
            host: host.try_into()?,
            idle: Mutex::default(),
        });
        tokio::spawn(close_idle(Arc::downgrade(&pool)));
        Ok(pool)
    }

    /// Sends `request`, whose URI is only a path and a query, at most once.
    pub(super) async fn send(
        self: &Arc<Self>,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<ReplyBody>, Fault> {
        request.headers_mut().entry(HOST).or_insert_with(|| self.host.clone());
        // Other ready calls catch up, so their writes follow this one while the peer is awake and
        // the code is in the cache.
        tokio::task::yield_now().await;
        loop {
            let kept = self.idle().pop_if(|(used, _)| used.elapsed() < IDLE_TIMEOUT);
            let (was_kept, mut pooled) = match kept {
                Some((_, pooled)) => (true, pooled),
                None => (false, Box::pin(self.connect()).await?),
            };
            let mut reply = pin!(pooled.sender.try_send_request(request));
            let reply = poll_fn(|context| {
                pooled.drive(context);
                reply.poll_unpin(context)
            });
            match reply.await {
                Ok(reply) => return Ok(reply.map(|body| ReplyBody::new(body, pooled, self))),
                // hyper hands a request back only if it has sent none of it.
                Err(mut error) => {
                    match (error.take_message(), service::root_cause(error.error())) {
                        (Some(unsent), _) if was_kept => request = unsent,
                        (Some(_), cause) => return Err(Fault::Unreachable(cause)),
                        (None, cause) => return Err(Fault::Broken(cause)),
                    }
                }
            }
        }
    }

    async fn connect(&self) -> Result<PooledConnection, Fault> {
        let socket: Box<dyn Socket> = match self.connector.clone().call(self.url.clone()).await {
            Ok(MaybeHttpsStream::Http(socket)) => Box::new(socket),
            Ok(MaybeHttpsStream::Https(socket)) => Box::new(socket),
            Err(error) if has_timed_out(&*error) => return Err(Fault::ConnectTimedOut),
            Err(error) => return Err(Fault::Unreachable(service::root_cause(&*error))),
        };
        let (sender, connection) = http1::Builder::new()
            .max_buf_size(LARGEST_BUFFER)
            .handshake(socket)
            .await
            .map_err(|error| Fault::Unreachable(service::root_cause(&error)))?;
        Ok(PooledConnection { sender, connection: Some(connection.into()) })
    }

    fn keep(&self, mut pooled: PooledConnection) {
        // This lets hyper finish the exchange, and forget the task that drove it.
        pooled.drive(&mut Context::from_waker(Waker::noop()));
        if pooled.sender.is_ready() {
            self.idle().push((Instant::now(), pooled));
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Instant, PooledConnection)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn connector(is_secure: bool) -> anyhow::Result<HttpsConnector<HttpConnector>> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = if is_secure {
        HttpsConnectorBuilder::new().with_provider_and_platform_verifier(provider)?
    } else {
        // Plain HTTP must work on a machine that has no CA certificates.
        let unused = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(rustls::RootCertStore::empty());
        HttpsConnectorBuilder::new().with_tls_config(unused.with_no_client_auth())
    };
    Ok(tls.https_or_http().enable_http1().wrap_connector(tcp))
}

fn has_timed_out(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<std::io::Error>())
        .any(|error| error.kind() == ErrorKind::TimedOut)
}

async fn close_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle().retain(|(used, _)| used.elapsed() < IDLE_TIMEOUT);
    }
}

impl PooledConnection {
    fn drive(&mut self, context: &mut Context) {
        self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
    }
}

impl ReplyBody {
    fn new(body: Incoming, pooled: PooledConnection, pool: &Arc<Pool>) -> Self {
        let mut reply = Self { body, pooled: Some(pooled), pool: Arc::clone(pool) };
        if reply.is_end_stream() {
            reply.finish();
        }
        reply
    }

    fn finish(&mut self) {
        if let Some(pooled) = self.pooled.take() {
            self.pool.keep(pooled);
        }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let mut frame = Pin::new(&mut self.body).poll_frame(context);
        if let (Poll::Pending, Some(pooled)) = (&frame, &mut self.pooled) {
            pooled.drive(context);
            frame = Pin::new(&mut self.body).poll_frame(context);
        }
        let frame = ready!(frame);
        if frame.is_none() || self.is_end_stream() {
            self.finish();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    const WHOLE: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    const CHUNKED: &str =
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n";
    const UNTIL_CLOSED: &str = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok";

    /// A server that gives each connection its list of replies, closes it, and then takes the next.
    async fn pool_of(connections: &'static [&[&str]]) -> Arc<Pool> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            for replies in connections {
                let (mut stream, _) = listener.accept().await.unwrap();
                for reply in *replies {
                    assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
                    stream.write_all(reply.as_bytes()).await.unwrap();
                }
            }
        });
        Pool::start(&url.parse().unwrap()).unwrap()
    }

    async fn call(pool: &Arc<Pool>) -> Result<Bytes, Fault> {
        let reply = pool.send(Request::default()).await?;
        Ok(reply.into_body().collect().await.unwrap().to_bytes())
    }

    #[tokio::test]
    async fn a_connection_is_kept_until_the_server_closes_it() {
        let pool = pool_of(&[&[WHOLE, CHUNKED, WHOLE], &[UNTIL_CLOSED], &[WHOLE]]).await;
        for _ in 0..5 {
            assert_eq!(call(&pool).await.unwrap(), "ok");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        assert!(matches!(call(&pool).await, Err(Fault::Unreachable(_))));
    }

    #[tokio::test]
    async fn a_request_that_the_server_has_read_is_not_sent_again() {
        let pool = pool_of(&[&[WHOLE, ""], &[WHOLE]]).await;
        call(&pool).await.unwrap();
        assert!(matches!(call(&pool).await, Err(Fault::Broken(_))));
    }
}
