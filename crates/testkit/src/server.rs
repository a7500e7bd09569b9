use std::net::SocketAddr;

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// A router on a loopback port, for as long as this lives.
pub struct LocalServer {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl LocalServer {
    pub async fn start(router: Router) -> Self {
        use axum::serve::ListenerExt;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        let task = tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self { address, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}
