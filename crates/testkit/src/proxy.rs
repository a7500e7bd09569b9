use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};

/// A TCP proxy that can be a dead server, a silent one, or no obstacle.
pub struct BreakableProxy {
    pub address: SocketAddr,
    target: SocketAddr,
    connections: Arc<AtomicUsize>,
    task: Option<JoinHandle<()>>,
}

impl BreakableProxy {
    pub async fn start(target: SocketAddr) -> Self {
        let address = "127.0.0.1:0".parse().unwrap();
        let mut proxy = Self { address, target, connections: Arc::default(), task: None };
        proxy.restore().await;
        proxy
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    /// Closes every connection and refuses new ones.
    pub async fn cut(&mut self) {
        if let Some(task) = self.task.take() {
            task.abort();
            let _ = task.await;
        }
    }

    /// Accepts connections and never answers.
    pub async fn stall(&mut self) {
        self.listen(None).await;
    }

    pub async fn restore(&mut self) {
        self.listen(Some(self.target)).await;
    }

    async fn listen(&mut self, target: Option<SocketAddr>) {
        self.cut().await;
        let listener = TcpListener::bind(self.address).await.unwrap();
        self.address = listener.local_addr().unwrap();
        let count = Arc::clone(&self.connections);
        self.task = Some(tokio::spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((mut client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::SeqCst);
                open.spawn(async move {
                    let Some(target) = target else { return std::future::pending().await };
                    let mut server = TcpStream::connect(target).await.unwrap();
                    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
                    let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
                });
            }
        }));
    }
}

impl Drop for BreakableProxy {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}
