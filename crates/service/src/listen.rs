//! Accepting connections until it is time to stop.

use std::{
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::anyhow;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Routes,
    drain::{Socket, Watched},
    request_span::with_request_spans,
};

/// What a connection may use before it has shown a token.
#[derive(Clone, Copy)]
pub struct HeaderLimits {
    /// For its next request's headers to arrive.
    pub timeout: Duration,
    pub token_bytes: usize,
}

impl Default for HeaderLimits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30), token_bytes: 16 << 10 }
    }
}

const OTHER_HEADER_BYTES: usize = 48 << 10;
/// Longer than any of our tools may run.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(50);
/// For a client to take any more of a reply, which holds memory until then.
const WRITE_TIMEOUT: Duration = Duration::from_mins(1);
const LINGER: Duration = Duration::from_secs(5);

/// Reads an address to listen on. A port alone, or `localhost`, means loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
        .or_else(|_| text.parse())
        .map_err(|_| "write an IP address and a port, such as `127.0.0.1:8700` or `0.0.0.0:8700`")
}

/// Binds `address`, or says how to choose another with `flag`.
pub async fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!(
            "{address} is in use; stop the program that has it, or choose another with `{flag}`"
        ),
        _ => anyhow!("cannot listen on {address} ({error}); choose another with `{flag}`"),
    })
}

/// The origin at which this machine reaches a listener.
pub fn local_url(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

/// Serves `routes` until `shutdown`, then lets open requests finish.
///
/// `axum::serve` would do, but it has no deadline on headers or on the drain.
pub async fn serve(
    mut listener: TcpListener,
    routes: impl Into<Routes>,
    limits: HeaderLimits,
    shutdown: CancellationToken,
) {
    let (connections, out_of_time) = (TaskTracker::new(), CancellationToken::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limits.timeout)
        .max_buf_size(limits.token_bytes.saturating_add(OTHER_HEADER_BYTES));
    let routes = with_request_spans(routes.into());

    let attend = |stream: TcpStream| {
        // Without this, each streamed event waits some 40 ms for an acknowledgement.
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        let service = Watched::new(routes.clone(), shutdown.child_token());
        let (activity, out_of_time) = (service.activity.clone(), out_of_time.clone());
        let mut connection = http.serve_connection(TokioIo::new(Box::pin(stream)), service);
        connections.spawn(async move {
            if activity.shutdown.run_until_cancelled(&mut connection).await.is_none() {
                // Boxed, or every open connection would carry the room for it.
                Box::pin(out_of_time.run_until_cancelled(activity.drain(&mut connection))).await;
            }
            tokio::spawn(linger(connection.into_parts().io.into_inner()));
        });
    };
    while let Some((stream, _)) =
        shutdown.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        attend(stream);
    }
    close(listener).into_iter().for_each(attend);

    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!("stopping with requests still open after {DRAIN_TIMEOUT:?}");
        // Dropped here and not with the process, each request still gets to record its end.
        out_of_time.cancel();
        connections.wait().await;
    }
}

/// Gives the connections that were waiting, whose clients may have sent a request already.
fn close(listener: TcpListener) -> Vec<TcpStream> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let waiting: Vec<_> = listener.incoming().map_while(Result::ok).collect();
    drop(listener);
    let adopt = |stream: std::net::TcpStream| {
        stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream))
    };
    waiting.into_iter().flat_map(adopt).collect()
}

/// Closing a socket with unread input resets it, and a client that is still sending a body that we
/// have refused would see the reset instead of the refusal.
async fn linger(mut stream: Socket) {
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_request_that_crosses_the_signal_is_answered_and_told_to_hang_up() {
        use tokio::io::AsyncReadExt;

        let (listener, shutdown) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let address = listener.local_addr().unwrap();
        let (mut late, _silent) = (
            TcpStream::connect(address).await.unwrap(),
            TcpStream::connect(address).await.unwrap(),
        );
        shutdown.cancel();
        let router = Router::new().fallback(async || "done");
        let serving = tokio::spawn(serve(listener, router, HeaderLimits::default(), shutdown));
        tokio::time::sleep(Duration::from_millis(20)).await;

        late.write_all(b"POST / HTTP/1.1\r\nHost: h\r\n\r\n").await.unwrap();
        let mut response = String::new();
        late.read_to_string(&mut response).await.unwrap();
        assert!(
            response.contains("connection: close") && response.ends_with("\r\n\r\ndone"),
            "{response}"
        );
        timeout(Duration::from_secs(20), serving).await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn a_request_that_outlasts_the_drain_is_dropped_before_serving_ends() {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let endless = async move || {
            let (_alive, watcher) = tokio::sync::oneshot::channel::<()>();
            sender.send(watcher).unwrap();
            std::future::pending::<()>().await;
        };
        let (listener, shutdown) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let serving = tokio::spawn(serve(
            listener,
            Router::new().fallback(endless),
            HeaderLimits::default(),
            shutdown.clone(),
        ));
        client.write_all(b"GET / HTTP/1.1\r\nHost: h\r\n\r\n").await.unwrap();
        let mut request = requests.recv().await.unwrap();

        tokio::time::pause();
        shutdown.cancel();
        serving.await.unwrap();
        assert_eq!(request.try_recv(), Err(tokio::sync::oneshot::error::TryRecvError::Closed));
    }
}
