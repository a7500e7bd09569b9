use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::{Body, Bytes},
    http::{HeaderMap, Method, Uri},
    response::Response,
};

use crate::LocalServer;

/// Stands before a site, fake or real, to see what is sent and to break a write's connection.
pub struct Relay {
    server: LocalServer,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    BeforeTheWrite,
    AfterTheWrite,
}

#[derive(Default)]
struct State {
    cut: Option<Cut>,
    requests: Vec<(Method, HeaderMap)>,
}

impl Relay {
    pub async fn start(site: String) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (shared, http) =
            (Arc::clone(&state), reqwest::Client::builder().no_proxy().build().unwrap());
        let relay = async move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| {
            let cut = {
                let mut state = shared.lock().unwrap();
                state.requests.push((method.clone(), headers.clone()));
                state.cut.take_if(|_| method != Method::GET)
            };
            if cut == Some(Cut::BeforeTheWrite) {
                return broken();
            }
            headers.remove("host");
            let request = http.request(method, format!("{site}{uri}")).headers(headers).body(body);
            let response = Response::from(request.send().await.unwrap()).map(Body::new);
            if cut.is_some() { broken() } else { response }
        };
        Self { server: LocalServer::start(Router::new().fallback(relay)).await, state }
    }

    pub fn url(&self) -> String {
        self.server.url("")
    }

    pub fn cut_next_write(&self, cut: Cut) {
        self.state.lock().unwrap().cut = Some(cut);
    }

    pub fn requests(&self) -> Vec<(Method, HeaderMap)> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn writes(&self) -> usize {
        self.requests().iter().filter(|(method, _)| method != Method::GET).count()
    }
}

/// A body that fails makes the server drop the connection.
fn broken() -> Response {
    Response::new(Body::from_stream(futures::stream::iter([Err::<Bytes, _>("cut")])))
}
